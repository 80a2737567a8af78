// Preloaded into a process that is measured. It moves the process's clock, and the cluster's as the `Date` header
// gives it, by the last line of a file. If only one of them moved, each check would store a new offset.
const { readFileSync, watch } = require('node:fs');

const file = process.env.CLOCK_FILE;
const read = () => Number(readFileSync(file, 'utf8').trim().split('\n').at(-1));
let ahead = read();
watch(file, { persistent: false }, () => {
  ahead = read();
});

const HTTP_DATE = /^\w{3}, .* GMT$/;
// Only leases have times in microseconds. They would otherwise all have run out.
const LEASE_TIME = /:\d\d\.\d{6}Z$/;
const { now, parse } = Date;
Date.now = () => now() + ahead;
Date.parse = (text) => parse(text) + (HTTP_DATE.test(text) || LEASE_TIME.test(text) ? ahead : 0);
