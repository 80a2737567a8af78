export { type AwsSource, readSource as readStored, wasRenewed } from './source-cache.ts';
