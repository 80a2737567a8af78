import { keepLookupsHere } from './lab/dns.ts';

/**
 * Keeps the AWS SDK and the CDK on this machine. The endpoint is a closed loopback port until a test
 * points it at its own moto, so a client that was wired wrongly fails instead of reaching Amazon.
 */
for (const name of Object.keys(process.env)) {
  if (/^(AWS_|KUBECONFIG$|KUBERNETES_SERVICE_)/.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'testing',
  AWS_SECRET_ACCESS_KEY: 'testing',
  AWS_REGION: 'us-east-1',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_NOTICES: 'false',
});

keepLookupsHere();
