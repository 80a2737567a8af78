export { Rotawatch, type RotawatchProps } from './rotawatch.ts';
export { runRotawatchApp } from './run-app.ts';
export { addRotawatchStacks, type RotawatchStacksOptions } from './stacks.ts';
