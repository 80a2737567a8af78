import { FORECAST_STYLE } from './forecast-style.ts';

export const STYLE = `
:root {
  --ink: #1e293b; --soft: #556274; --line: #e2e6ec; --red: #b91c1c;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
  color-scheme: light; print-color-adjust: exact;
}
* { box-sizing: border-box }
[hidden] { display: none !important }
body {
  margin: 0 auto; padding: 28px 32px; max-width: 1280px; background: #f7f8fa; color: var(--ink);
  font: 15px/1.5 system-ui, "Segoe UI", Roboto, "Liberation Sans", sans-serif; overflow-wrap: anywhere;
}
:focus-visible { outline: 3px solid #2563eb; outline-offset: 1px }
h1 { display: flex; gap: 14px; align-items: center; margin: 8px 0 10px; font-size: 34px; letter-spacing: -.02em }
h1 small { font-size: .6em; letter-spacing: 0; white-space: nowrap }
.covered ~ p { margin: 0 }
h2 { margin: 26px 0 8px; font-size: 18px }
h2 small { margin-left: 8px; font-size: 15px }
a { color: #1d4ed8 }
h3, h4 { margin: 0; font-size: 16px }
p { margin: 6px 0 }
small, .note, .legend { color: var(--soft); font-size: 13px; font-weight: 400 }
code, pre { font: 12.5px/1.5 var(--mono) }
pre { margin: 6px 0; padding: 8px 12px; background: #f1f3f6; border-radius: 6px; white-space: pre-wrap; user-select: all }
footer { margin-top: 28px }
.defs { position: absolute; width: 0; height: 0 }

.sign, .badge, .tiles a { background: #e8ebef; color: var(--soft); font-weight: 700; text-align: center }
:is(.sign, .badge, .tiles a).violation { background: var(--red); color: #fff }
:is(.sign, .badge, .tiles a).unknown { background: #e6defb; color: #4c1d95 }
:is(.sign, .badge, .tiles a).compliant { background: #ddf1e4; color: #166534 }
.sign { flex: none; width: 44px; border-radius: 50%; font-size: 24px; line-height: 44px }
.badge { padding: 2px 0; border-radius: 12px; font-size: 13px; white-space: nowrap }
.late { color: var(--red) }
.in-time { color: #166534 }
.undetermined { color: #4c1d95 }
td b, summary b, .word { white-space: nowrap }

.totals { display: flex; flex-wrap: wrap; gap: 12px 0; margin: 0 0 12px }
.totals div { display: flex; flex-direction: column-reverse; margin-right: 28px; padding-right: 28px; border-right: 1px solid #d5dae2 }
.totals div:last-child { margin: 0; padding: 0; border: 0 }
.totals dd { margin: 0; font-size: 24px; font-weight: 600; line-height: 1.2 }
.totals dt { color: var(--soft); font-size: 13px }
.tiles { display: flex; flex-wrap: wrap; gap: 2px; margin: 8px 0 14px }
.tiles a { width: 16px; border-radius: 3px; font-size: 11px; line-height: 16px; text-decoration: none }
search { display: flex; flex-wrap: wrap; gap: 8px 20px; align-items: center }
input, select { margin-left: 4px; padding: 5px 10px; border: 1px solid #8591a3; border-radius: 6px; background: #fff; color: inherit; font: inherit }
output { color: var(--soft); font-size: 13px }
.legend { display: flex; flex-wrap: wrap; gap: 2px 20px; margin: 12px 0 }
.legend svg { width: 26px; height: 14px; margin-right: 2px; vertical-align: -2px; outline: 1px solid #d5dae2 }

.cluster { margin-top: -1px; border: 1px solid var(--line); background: #fff }
.cluster[open] { margin: 10px 0; border-radius: 10px }
.cluster > summary {
  display: grid; grid-template-columns: 104px 4fr 4fr 4fr 12px; gap: 16px; align-items: center;
  padding: 9px 20px; color: var(--soft); font-size: 13.5px; cursor: pointer;
}
.cluster > summary::after { content: "›"; font-size: 18px; line-height: 1 }
.cluster[open] > summary::after { rotate: 90deg }
summary h3 { color: var(--ink) }
.body { padding: 4px 20px 18px; border-top: 1px solid var(--line) }
.more { margin-top: 16px }
.more > summary { color: var(--soft); cursor: pointer }
.finding { margin-top: -1px; border: 1px solid var(--line); background: #fff; font-size: 14px }
.finding > summary {
  display: grid; grid-template-columns: 84px minmax(0, 1fr) auto; gap: 0 16px; align-items: baseline;
  padding: 8px 20px; cursor: pointer;
}
.finding > summary b { white-space: normal }
.finding small span { display: inline-block }
.finding .says { grid-column: 2 / 4 }
.finding .cue { color: #1d4ed8; font-size: 13px; white-space: nowrap }
.finding .cue::after { content: "›"; display: inline-block; margin-left: 6px }
.finding[open] .cue::after { rotate: 90deg }
.finding.critical { box-shadow: inset 4px 0 var(--red) }
.critical .badge { background: var(--red); color: #fff }
.warning .badge { background: #fdecb8; color: #78350f }
.remedy { padding: 0 20px 8px 120px }
.remedy ul { margin: 6px 0; padding-left: 18px; color: var(--soft); font-size: 13px }
.unsure { color: #4c1d95 }
table { width: 100%; margin-top: 18px; border-collapse: collapse; font-size: 13.5px; overflow-wrap: break-word }
tbody th { padding-top: 12px; color: var(--ink); font-size: 13.5px; font-weight: 700 }
.title { margin: 18px 0 6px; font-weight: 700 }
.left-out { padding: 8px 12px; border-radius: 6px; background: #fdecb8; font-size: 14px }
caption { padding-bottom: 2px; font-size: 15px; font-weight: 700; text-align: left }
th { color: var(--soft); font-size: 12.5px; font-weight: 400; text-align: left }
th, td { padding: 4px 16px 4px 0; border-bottom: 1px solid var(--line); vertical-align: baseline }
td small { display: block }
td p { margin: 0 }
time { font-variant-numeric: tabular-nums; white-space: nowrap }

figure { margin: 16px 0 }
figcaption { display: flex; flex-wrap: wrap; gap: 0 20px; align-items: baseline; justify-content: space-between }
figcaption strong { color: var(--red); font-size: 22px; letter-spacing: -.01em }
.chart { display: grid; grid-template-columns: 350px minmax(0, 1fr) 96px; gap: 12px; margin-top: 8px }
.chart svg { width: 100%; overflow: visible }
.holders, .endings { padding-top: 24px; color: var(--soft); font-size: 13px }
.holders div, .endings div { height: 36px; line-height: 36px; white-space: nowrap }
.holders { font: 12.5px var(--mono) }
.holders .replica { color: var(--ink); font-weight: 600 }
.endings .current { color: #166534 }
.endings .stale { color: #92400e; font-weight: 700 }
.endings .overdue { color: var(--red); font-size: 19px; font-weight: 800 }
.v0 { fill: #d3dbe6; background: #d3dbe6 }
.v1 { fill: #9fd8cb; background: #9fd8cb }
.v2 { fill: #b7cdf7; background: #b7cdf7 }
.v3 { fill: #e6d5ee; background: #e6d5ee }
.chart text { fill: var(--ink); font-size: 12px }
.narrow { display: none }
.bar text { font-family: var(--mono) }
.bar rect { stroke: #fff }
.stale .hatch { fill: url(#stale) }
.chart .stale text { stroke: #fff; stroke-width: 3px; stroke-linejoin: round; paint-order: stroke }
.overdue .hatch { fill: url(#overdue) }
.chart .overdue text { fill: #fff; font-weight: 700 }
.gap { fill: url(#gap) }
line { stroke: var(--ink); stroke-width: 1.5 }
line.tick { stroke: #94a3b8; stroke-width: 1 }
line.deadline { stroke-dasharray: 4 3 }
.chart .time { fill: var(--soft); font-size: 11.5px }
text.rotation, text.deadline { font-weight: 600 }
.chart .restart { font-size: 14px; stroke: #fff; stroke-width: 2px; paint-order: stroke }
.serials { margin: 0 0 0 362px; color: var(--soft); font: 12px/2 var(--mono) }
.serials span { display: inline-block; margin-right: 14px }
.serials b { padding: 2px 6px; border-radius: 3px; color: var(--ink) }

@media screen and (max-width: 1100px) {
  body { padding: 16px }
  h1 { font-size: 24px }
  .cluster > summary { grid-template-columns: 104px 1fr; gap: 2px 12px }
  .cluster > summary > span:not(.badge) { grid-column: 2 }
  .cluster > summary::after { display: none }
  .cluster > summary, .body { padding-inline: 12px }
  .finding > summary { grid-template-columns: 84px 1fr; gap: 4px 12px; padding-inline: 12px }
  .finding > summary > span:not(.badge, .cue) { grid-column: 1 / 3 }
  .finding .cue { grid-area: 1 / 2; text-align: right }
  .finding small { display: block }
  .finding:not([open]) .says { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 4; overflow: hidden }
  .remedy { padding-inline: 12px }
  h2 small { display: block; margin: 0 }
  .totals { display: grid; grid-template-columns: repeat(3, 1fr); gap: 10px 12px; overflow-wrap: normal }
  .totals div { justify-content: flex-end; margin: 0; padding: 0; border: 0 }
  .totals dd { font-size: 19px }
  figcaption strong { font-size: 17px }

  /* A lane's name and ending move above its bar, which gets the whole width. */
  .chart { grid-template-columns: minmax(0, 1fr) 76px; gap: 0 }
  .chart svg { grid-area: 1 / 1 / 2 / 3 }
  .holders, .endings { z-index: 1; grid-area: 1 / 1; pointer-events: none }
  .endings { grid-area: 1 / 2; text-align: right }
  .chart :is(.holders, .endings) div { font-size: 11.5px; line-height: 18px; text-shadow: 0 0 3px #fff, 0 0 3px #fff }
  .holders div { width: fit-content; max-width: 100%; background: linear-gradient(#fff 0 0) no-repeat 0 3px / 100% 13px }
  .bar rect { transform: translateY(3px) scaleY(.6); transform-box: fill-box; transform-origin: bottom }
  .bar text { transform: translateY(9px) }
  .chart > svg > line { opacity: .45 }
  .wide { display: none }
  .narrow { display: block }
  .serials { margin-left: 0 }

  /* A table's row becomes a list, since its columns have no room for whole words. */
  thead { display: none }
  table, caption, tbody, tr, th { display: block }
  tr { padding: 6px 0; border-bottom: 1px solid var(--line) }
  th, td { padding: 0; border: 0 }
  td { display: block }
  td small { display: inline }
  td:empty { display: none }
  td::before { content: attr(data-h) ": "; color: var(--soft); font-size: 12.5px }
  input { max-width: 70vw }
}
${FORECAST_STYLE}
@page { size: landscape; margin: 12mm }
@media print {
  body { max-width: none; padding: 0; background: none }
  search label, .cue, .more:not([open]), .cluster > summary::after { display: none }
  figure, tr, .finding, summary { break-inside: avoid }
  h2, caption, .cluster[open] > summary { break-after: avoid }
}
`;
