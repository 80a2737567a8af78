import { expect, test } from '@jest/globals';
import { createCa, issue, MINUTE } from '../lab/pki.ts';
import { startMysql } from '../lab/workloads/index.ts';
import { madeUp } from '../shared/probe/made-up.ts';

test(
  'a real MySQL is read with starttls',
  async () => {
    const certificate = await issue(await createCa(), { names: ['db.example.test'], keyType: 'rsa' });
    const mysql = await startMysql(certificate);
    try {
      const cluster = await madeUp('v1.31.4');
      cluster.spec.profile = 'none';
      cluster.spec.endpoints = [{ name: 'db', component: 'mysql', addresses: [mysql.address] }];
      expect((await cluster.check()).unknown).toMatchObject([{ cause: expect.stringContaining('did not speak TLS') }]);
      cluster.spec.endpoints[0].starttls = 'mysql';
      const { status, certificates } = await cluster.check();
      expect([status, certificates[0].served[0].sha256]).toEqual(['compliant', certificate.sha256]);
    } finally {
      await mysql.stop();
    }
  },
  5 * MINUTE,
);
