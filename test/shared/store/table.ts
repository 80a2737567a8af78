import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DynamoDBClient, paginateScan, UpdateTableCommand } from '@aws-sdk/client-dynamodb';
import { TABLE_SHAPE } from '../../../shared/store/table-shape.ts';
import type { AwsReply, Interceptor, Moto } from '../../lab/moto.ts';

export const clientOf = (moto: Moto) => new DynamoDBClient({ endpoint: moto.endpoint });

const keySchema = (keys: string[]) =>
  keys.map((AttributeName, index) => ({ AttributeName, KeyType: index === 0 ? 'HASH' : 'RANGE' }));
const definitions = (names: string[]) => names.map((AttributeName) => ({ AttributeName, AttributeType: 'S' }));
const { partitionKey, sortKey, index } = TABLE_SHAPE;
const INDEX = {
  IndexName: index.name,
  KeySchema: keySchema([index.partitionKey, index.sortKey]),
  Projection: { ProjectionType: 'ALL' },
};
const ATTRIBUTES = definitions([partitionKey, sortKey, index.partitionKey]);

/** Gives the name of a new, empty table. With `keys` it has those and no index. */
export async function createTable(moto: Moto, keys?: string[]) {
  const TableName = `t-${randomUUID()}`;
  const shape = keys
    ? { AttributeDefinitions: definitions(keys), KeySchema: keySchema(keys) }
    : {
        AttributeDefinitions: ATTRIBUTES,
        KeySchema: keySchema([partitionKey, sortKey]),
        GlobalSecondaryIndexes: [INDEX],
      };
  await clientOf(moto).send(new CreateTableCommand({ TableName, BillingMode: 'PAY_PER_REQUEST', ...shape }));
  return TableName;
}

/** Leaves the table as a stack had it before format 3. */
export async function dropIndex(moto: Moto, TableName: string) {
  const GlobalSecondaryIndexUpdates = [{ Delete: { IndexName: index.name } }];
  await clientOf(moto).send(new UpdateTableCommand({ TableName, GlobalSecondaryIndexUpdates }));
}

/** As the deploy does that upgrades a table of format 1 or 2. */
export async function addIndex(moto: Moto, TableName: string) {
  const change = { AttributeDefinitions: ATTRIBUTES, GlobalSecondaryIndexUpdates: [{ Create: INDEX }] };
  await clientOf(moto).send(new UpdateTableCommand({ TableName, ...change }));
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
