export { startMysql, startPostgres } from './databases.ts';
export { startHaproxy } from './haproxy.ts';
export type { RealServer } from './real-server.ts';
export { type Pod, type Service, type ServiceOptions, startService } from './service.ts';
export { type Serving, startTlsServer, type TlsServer } from './tls-server.ts';
