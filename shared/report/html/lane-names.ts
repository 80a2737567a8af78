import { printable } from '../../model/text.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { cutMiddle, withoutSharedWords } from '../terminal/shorten.ts';
import { widthOf } from '../terminal/width.ts';

/** The characters that a lane's name has room for, on a wide screen and on a phone. The style sheet agrees. */
const ROOM = { wide: 46, narrow: 32 };
const COPY = 'copy ';

interface Lane {
  holder: string;
  stage: string;
}

/** Copies lose their namespace, unless they differ by it. */
function namesOf(lanes: readonly Lane[], stage: string, room: number): (holder: string) => string {
  const holders = lanes.filter((lane) => lane.stage === stage).map(({ holder }) => holder);
  const isOnlyCopy = stage === 'copy' && holders.length === 1;
  return isOnlyCopy ? (holder) => printable(holder.replace(/.*\//s, '')) : withoutSharedWords(holders, room);
}

function labelsAt(lanes: readonly Lane[], screen: keyof typeof ROOM): { labels: Markup[]; notes: Markup[] } {
  const rooms = { copy: ROOM[screen] - COPY.length, replica: ROOM[screen] };
  const names = { copy: namesOf(lanes, 'copy', rooms.copy), replica: namesOf(lanes, 'replica', rooms.replica) };
  const notes: Markup[] = [];
  const labels = lanes.map(({ holder, stage }) => {
    const kind = stage === 'copy' ? 'copy' : 'replica';
    let name = stage === 'source' ? holder : names[kind](holder);
    if (widthOf(name) > rooms[kind]) {
      const mark = `[${notes.length + 1}] `;
      notes.push(markup`<span>${mark}${holder}</span> `);
      name = mark + cutMiddle(name, rooms[kind] - mark.length);
    }
    return markup`<div class="${stage}" title="${holder}">${stage === 'copy' && markup`<i>${COPY}</i>`}${name}</div>`;
  });
  return { labels, notes };
}

/** The names beside a chart's lanes. A name that has no room gets a number, and is written out in `notes`. */
export function laneNames(lanes: readonly Lane[]): { labels: Markup; notes: Markup } {
  const screens = (['wide', 'narrow'] as const).map((screen) => ({ screen, ...labelsAt(lanes, screen) }));
  return {
    labels: markup`${screens.map(({ screen, labels }) => markup`<div class="holders ${screen}">${labels}</div>`)}`,
    notes: markup`${screens.map(({ screen, notes }) => notes.length > 0 && markup`<p class="serials names ${screen}">${notes}</p>`)}`,
  };
}
