export const FORECAST_STYLE = `
.risk-item { margin-top: -1px; padding: 0 16px; border: 1px solid var(--line); background: #fff; font-size: 14px }
.risk-item[open] { padding-bottom: 8px }
.risk-item summary { display: grid; grid-template-columns: 184px 1fr 12px; gap: 0 12px; padding: 7px 0; cursor: pointer }
.risk-item summary::after { content: "›"; color: var(--soft); font-size: 18px; line-height: 1 }
.risk-item[open] summary::after { rotate: 90deg; align-self: start }
.risk-item summary span small { display: block }
.risk-item ul { margin: 0; padding-left: 18px }
@media screen and (max-width: 700px) {
  .risk-item summary { grid-template-columns: 1fr }
  .risk-item summary::after { display: none }
}

/* A month stays a grid on a phone, where other tables become lists. */
.calendar { display: grid; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); gap: 0 24px; align-items: start }
.calendar table { display: table; margin-top: 10px; table-layout: fixed; border-collapse: separate; border-spacing: 2px }
.calendar caption { display: table-caption; font-size: 13.5px }
.calendar thead { display: table-header-group }
.calendar tbody { display: table-row-group }
.calendar tr { display: table-row }
.calendar :is(th, td, td:empty) { display: table-cell; padding: 0; border: 0; text-align: center; font-size: 11.5px; line-height: 15px; vertical-align: top }
.calendar td { height: 32px; border-radius: 4px; background: #fff; color: var(--soft) }
.calendar td::before { content: none }
.calendar :is(td:empty, td.outside) { background: none }
.calendar td b { display: block; font-size: 13px }
.calendar td.ends { background: #dbe5f8; color: var(--ink) }
.calendar td.risk { background: var(--red); color: #fff }
`;
