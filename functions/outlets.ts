export { openChannels, targets as outlets } from './notify-targets.ts';
