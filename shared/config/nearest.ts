export { suggestion } from '../input/nearest.ts';
