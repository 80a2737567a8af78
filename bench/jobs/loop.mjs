import { createInterface } from 'node:readline';

const [name, settings] = process.argv.slice(2);
const job = await (await import(`./${name}.mjs`)).default(JSON.parse(settings));

for await (const line of createInterface({ input: process.stdin })) {
  let last;
  for (let times = Number(line); times > 0; times--) last = await job();
  console.log(JSON.stringify(last));
}
