export { isRecord } from './record.ts';
