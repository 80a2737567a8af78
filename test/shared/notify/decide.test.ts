import { describe, expect, test } from '@jest/globals';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import { type Audience, decide, EMPTY_LOG } from '../../../shared/notify/decide.ts';
import { cluster, finding, T0 } from '../store/samples.ts';

const prod = cluster('prod');
const member = (namespace: string, more = {}) => finding({ id: namespace, group: 'a', namespace, ...more });
const [a, b, c] = ['a', 'b', 'c'].map((namespace) => member(namespace));
const ALL = { filters: [{}] };
const only = (...namespace: string[]) => ({ filters: [{ namespace }] });

/** Gives a function that plays one check, and returns each message as `KIND ID GROUP OPEN, ...`. */
function receiver(audience: Audience) {
  let log = EMPTY_LOG;
  let version = 0;
  const check = (findings, raised: Record<string, object[]> = {}, after = 0) => {
    const at = T0 + after;
    version++;
    const notices = Object.entries(raised).flatMap(([word, all]) =>
      all.map((one) => ({
        ...{ id: `${one.id}-${version}`, at, finding: one },
        ...(word === 'closed' ? { kind: 'resolved', unrepaired: true } : { kind: word }),
      })),
    );
    const news = { cluster: prod, version, findings, rows: [{ cluster: prod, version, at, notices }] };
    const decided = decide(log, news, audience, at);
    log = JSON.parse(JSON.stringify(decided.log));
    // A drain that is repeated after a crash says nothing more.
    expect(decide(log, news, audience, at).messages).toEqual([]);
    return decided.messages.map((message) =>
      message.notices
        .map((one) =>
          [one.unrepaired ? 'closed' : one.kind, one.finding.id, one.finding.group, one.openInGroup].join(' '),
        )
        .join(', '),
    );
  };
  return Object.assign(check, { knows: () => Object.keys(log.told) });
}

describe('a group', () => {
  test('is one message, is announced again when it grows, and is open until its last member ends', () => {
    const check = receiver(ALL);
    expect(check([a, b], { firing: [a, b] })).toEqual(['firing a a 2, firing b a 2']);
    expect(check([a, b])).toEqual([]);
    expect(check([a, b, c], { firing: [c] })).toEqual(['firing c a 3']);
    const wider = { ...b, replicas: [...b.replicas, 'master-3'] };
    expect(check([a, wider, c], { firing: [wider] })).toEqual(['firing b a 3']);
    expect(check([b], { resolved: [a, c] })).toEqual(['resolved a a 1, resolved c a 1']);
    expect(check([], { resolved: [b] })).toEqual(['resolved b a 0']);
    expect(check.knows()).toEqual([]);
  });

  test("is only the members that the receiver's filter takes", () => {
    const check = receiver(only('b'));
    expect(check([a], { firing: [a] })).toEqual([]);
    expect(check([a, b], { firing: [b] })).toEqual(['firing b a 1']);
    expect(check([a], { resolved: [b] })).toEqual(['resolved b a 0']);
    expect(check([], { resolved: [a] })).toEqual([]);
  });

  test('stays open when one member ends in the check in which another fires', () => {
    const check = receiver(ALL);
    check([a], { firing: [a] });
    expect(check([b], { resolved: [a], firing: [b] })).toEqual(['firing b a 1, resolved a a 1']);
  });

  test('reminds once in four hours, however its members are staggered', () => {
    const check = receiver(ALL);
    const all = [a, b, c];
    for (const [hour, one] of all.entries()) check(all.slice(0, hour + 1), { firing: [one] }, hour * HOUR);
    const heard = [4, 5, 6, 8, 9, 10].map((hour) => check(all, { reminder: [all[hour % 4]] }, hour * HOUR));
    const whole = ['reminder a a 3, reminder b a 3, reminder c a 3'];
    expect(heard).toEqual([whole, [], [], whole, [], []]);
  });

  test('leaves a silenced member out of a reminder, and tells of it when the silence ends', () => {
    const check = receiver(ALL);
    const silenced = { ...b, silencedBy: 's1' };
    check([a, b], { firing: [a, b] });
    check([a, b], { reminder: [a] }, 4 * HOUR);
    expect(check([a, silenced], {}, 5 * HOUR)).toEqual([]);
    expect(check([a, b], { reminder: [b] }, 6 * HOUR)).toEqual(['reminder b a 2, reminder a a 2']);
    expect(check([a, silenced], { reminder: [a] }, 12 * HOUR)).toEqual(['reminder a a 2']);
  });

  test('tells at once of a member that turns critical', () => {
    const check = receiver(ALL);
    const warning = { ...b, severity: 'warning' };
    check([a, warning], { firing: [a, warning] });
    expect(check([a, warning], { reminder: [a] }, 4 * HOUR)).toEqual(['reminder a a 2']);
    expect(check([a, b], { reminder: [b] }, 4 * HOUR + MINUTE)[0]).toContain('reminder b');
  });
});

describe('a finding that others replace', () => {
  const old = member('a', { id: 'old', group: 'old' });
  const [newA, newB] = ['a', 'b'].map((namespace) => member(namespace, { group: 'old', replaces: ['old'] }));

  test('gives no news, and its audience hears each of them end', () => {
    const check = receiver(only('a'));
    check([old], { firing: [old] });
    expect(check([newA, newB])).toEqual([]);
    expect(check([newB], { resolved: [newA] })).toEqual(['resolved a old 1']);
    expect(check([], { resolved: [newB] })).toEqual(['resolved b old 0']);
    expect(check.knows()).toEqual([]);
  });

  test.each([
    ['resolved', 'resolved'],
    ['closed', 'closed'],
  ])('ends for a program with the last of them, when the first was %s, as %s', (first, expected) => {
    const check = receiver({ ...ALL, keepsFindingsOpen: true });
    check([old], { firing: [old] });
    expect(check([newB], { [first]: [newA] })).toEqual([`${first} a old 1`]);
    expect(check([], { resolved: [newB] })).toEqual([`resolved b old 0, ${expected} old old 0`]);
  });

  test('is news only to a receiver that had not heard of it', () => {
    const check = receiver(only('b'));
    expect(check([old], { firing: [old] })).toEqual([]);
    expect(check([newA, newB])).toEqual(['firing b old 1']);
  });

  test('is news on a topic only if a subscription takes a part and did not take the whole', () => {
    const heard = [[], [{ namespace: ['a'] }], [{ namespace: ['b'] }]].map((subscriptions) => {
      const check = receiver({ ...ALL, subscriptions });
      check([old], { firing: [old] });
      return check([newA, newB]);
    });
    expect(heard).toEqual([[], [], ['firing b old 2']]);
  });

  test('ends for a program once its cause is announced, and for people says nothing', () => {
    const cause = member('c', { group: 'c', replaces: ['old'] });
    const heard = [ALL, { ...ALL, keepsFindingsOpen: true }].map((audience) => {
      const check = receiver(audience);
      check([old], { firing: [old] });
      return [check([cause], { firing: [cause] }), check.knows()];
    });
    expect(heard).toEqual([
      [['firing c c 1'], ['c']],
      [['firing c c 1, closed old old 0'], ['c']],
    ]);
  });

  test('keeps its alert open through a chain of causes that the filter does not take', () => {
    const check = receiver({ ...only('a'), keepsFindingsOpen: true });
    const cause = member('b', { group: 'b', replaces: ['old'] });
    const root = member('c', { group: 'c', replaces: ['b'] });
    check([old], { firing: [old] });
    expect([check([cause], { firing: [cause] }), check([root], { firing: [root] })]).toEqual([[], []]);
    expect(check([], { resolved: [root] })).toEqual(['resolved c old 0, resolved b old 0, resolved old old 0']);
  });
});

test('a finding that is gone with no notice is closed, not resolved', () => {
  const check = receiver(ALL);
  check([a], { firing: [a] });
  expect(check([])).toEqual(['closed a a 0']);
});

test('a cluster whose state was deleted, so that its versions start again, is still heard', () => {
  const rows = [{ cluster: prod, version: 1, at: T0, notices: [{ id: 'n1', kind: 'firing', at: T0, finding: a }] }];
  const { messages } = decide({ version: 90, told: {} }, { cluster: prod, version: 1, findings: [a], rows }, ALL, T0);
  expect(messages).toMatchObject([{ notices: [{ id: 'n1' }] }]);
});

test('a finding whose team changed before the first drain is announced to the new team, not taken as heard', () => {
  const [before, after] = ['web', 'data'].map((team) => cluster('prod', { labels: { team } }));
  const rows = [{ cluster: before, version: 1, at: T0, notices: [{ id: 'n1', kind: 'firing', at: T0, finding: a }] }];
  const news = { cluster: after, version: 2, findings: [a, b], rows, earlierFindings: 'assumed' };
  const { messages, log } = decide(EMPTY_LOG, news, { filters: [{ labels: { team: 'data' } }] }, T0);
  expect(messages).toMatchObject([{ notices: [{ kind: 'firing', finding: { id: 'a' } }] }]);
  expect(log.told.b.how).toBe('assumed');
});
