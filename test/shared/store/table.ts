import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { TABLE_SHAPE } from '../../../shared/store/table-shape.ts';
import type { AwsReply, Interceptor, Moto } from '../../lab/moto.ts';

export const clientOf = (moto: Moto) => new DynamoDBClient({ endpoint: moto.endpoint });

/** Gives the name of a new, empty table. */
export async function createTable(moto: Moto, keys: string[] = [TABLE_SHAPE.partitionKey, TABLE_SHAPE.sortKey]) {
  const name = `t-${randomUUID()}`;
  await clientOf(moto).send(
    new CreateTableCommand({
      TableName: name,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: keys.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: keys.map((AttributeName, index) => ({ AttributeName, KeyType: index === 0 ? 'HASH' : 'RANGE' })),
    }),
  );
  return name;
}

export async function itemsOf(moto: Moto, table: string) {
  const items = [];
  for await (const page of paginateScan({ client: clientOf(moto) }, { TableName: table })) {
    items.push(...(page.Items ?? []));
  }
  return items;
}

export function dynamoReply(body: unknown, status = 200): AwsReply {
  return { status, headers: { 'content-type': 'application/x-amz-json-1.0' }, body: JSON.stringify(body) };
}

export function dynamoError(type: string, more = {}, status = 400): AwsReply {
  return dynamoReply({ __type: `com.amazonaws.dynamodb.v20120810#${type}`, message: type, ...more }, status);
}

/** Intercepts the next request of one action. */
export function once(moto: Moto, action: string, interceptor: Interceptor) {
  const remove = moto.intercept((request, forward) => {
    if (request.action !== action) return undefined;
    remove();
    return interceptor(request, forward);
  });
}

/** As DynamoDB counts: names and values. A binary value may be bytes, or base64 as in a request. */
export function itemBytes(item): number {
  const sizes = Object.entries(item).map(
    ([name, { S, N, B }]) => name.length + (B ? Buffer.from(B, 'base64').length : Buffer.byteLength(S ?? N)),
  );
  return sizes.reduce((sum, size) => sum + size);
}
