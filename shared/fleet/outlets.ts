export { type NotifyTargets as Outlets, webhookVariables } from './notify-targets.ts';
