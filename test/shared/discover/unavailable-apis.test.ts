import { expect, test } from '@jest/globals';
import { apiServiceSchema, unavailabilityOf } from '../../../shared/kube/resources/webhooks.ts';

const URL = 'https://127.0.0.9:4401/apis/usage.lab.test/v1';

test.each([
  [`bad status from ${URL}: 401`, 'client-refused'],
  ['remote error: tls: expired certificate', 'client-refused'],
  ['x509: certificate has expired or is not yet valid', 'server-expired'],
  ['x509: certificate signed by unknown authority', 'server-untrusted'],
  [`bad status from ${URL}: 503`, 'other'],
  ['connect: connection refused', 'other'],
])('an APIService that is down with "%s" has the cause %s', (error, cause) => {
  const conditions = [
    { type: 'Available', status: 'False', message: `failing or missing response from ${URL}: ${error}` },
  ];
  const apiService = apiServiceSchema.parse({
    metadata: { name: 'v1.usage.lab.test' },
    spec: {},
    status: { conditions },
  });
  expect(unavailabilityOf(apiService)?.cause).toBe(cause);
});
