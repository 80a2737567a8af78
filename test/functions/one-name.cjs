// Preloaded into a function: ONLY_NAME resolves to loopback, and no resolver is asked for any other.
const dns = require('node:dns/promises');

dns.lookup = async (name) => {
  if (name === process.env.ONLY_NAME) return [{ address: '127.0.0.1', family: 4 }];
  throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: 'ENOTFOUND' });
};
require('node:module').syncBuiltinESMExports();
