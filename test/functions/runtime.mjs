// Stands in for Lambda's runtime: loads a bundle once, and invokes it for each line of standard input.
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const [module, name] = process.env._HANDLER.split('.');
const handler = (await import(pathToFileURL(`${module}.mjs`)))[name];

for await (const line of createInterface({ input: process.stdin })) {
  const { event, milliseconds, alias } = JSON.parse(line);
  const deadline = Date.now() + milliseconds;
  const context = {
    functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
    invokedFunctionArn: ['arn:aws:lambda:::function', process.env.AWS_LAMBDA_FUNCTION_NAME, alias ?? []]
      .flat()
      .join(':'),
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => deadline - Date.now(),
  };
  const outcome = await handler(event, context).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  console.log(JSON.stringify({ outcome }));
}
process.exit();
