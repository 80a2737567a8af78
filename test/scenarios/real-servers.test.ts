import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { bundle } from '../cli/run.ts';
import { until } from '../lab/index.ts';
import { describeTier2, type NodeLab, startNodeLab } from '../lab/node/index.ts';
import { createCa, issue, MINUTE } from '../lab/pki.ts';
import { startMysql } from '../lab/workloads/index.ts';
import { madeUp } from '../shared/probe/made-up.ts';

describeTier2(describe)('under a real kubelet', () => {
  let lab: NodeLab;
  afterAll(() => lab?.stop());

  test(
    'an nginx pod that nobody reloaded is named, by port-forward, until it gets SIGHUP',
    async () => {
      lab = await startNodeLab({ nodes: 1 });
      const nginx = await lab.startNginx();
      const endpoints = [{ name: 'shop', component: 'nginx', service: nginx.service, secret: nginx.secret }];
      const clusters = [{ name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none', endpoints }];
      writeFileSync(join(lab.folder, 'rotawatch.yaml'), JSON.stringify({ grace: '0s', state: 'state.db', clusters }));
      const check = async () => {
        const { stdout } = await lab.exec([process.execPath, await bundle(), 'check', '--format', 'json'], {
          cwd: lab.folder,
        });
        return JSON.parse(stdout).clusters[0];
      };
      const healthy = await until('nginx is seen', () => check().then((result) => result.replicas[0]?.route && result));
      expect(healthy).toMatchObject({ status: 'compliant', replicas: [{ route: 'port-forward' }] });

      await nginx.rotate();
      const replicas = [healthy.replicas[0].name];
      expect((await check()).findings).toMatchObject([{ rule: 'rotation-not-reflected', state: 'firing', replicas }]);
      await nginx.sighup();
      const resolved = await until('the old workers have gone', () =>
        check().then((result) => result.findings.length === 0 && result),
      );
      expect(resolved).toMatchObject({ status: 'compliant', notices: [{ kind: 'resolved' }] });
    },
    10 * MINUTE,
  );
});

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
