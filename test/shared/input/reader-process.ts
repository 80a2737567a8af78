import { readFileSync } from 'node:fs';
import { loadKubeconfig } from '../../../shared/access/kubeconfig-file.ts';
import { loadConfig } from '../../../shared/config/load.ts';
import { readCertificates } from '../../../shared/input/certificates.ts';
import { metricsReader } from '../../../shared/kube/metrics-text.ts';

/** Reads one file in a process of its own, where a test can cap the memory and set the locale. */
const [kind, path] = process.argv.slice(2);
const readers = {
  config: () => loadConfig(path).clusters,
  kubeconfig: () => loadKubeconfig(path).contexts,
  certificates: () => readCertificates(readFileSync(path)),
  endlessMetrics() {
    const reader = metricsReader();
    for (;;) reader.push(Buffer.alloc(1000, 'a'));
  },
};
try {
  console.log(JSON.stringify(readers[kind]()));
} catch (error) {
  if (error.name !== 'InputError') throw error;
  console.log(error.message);
}
