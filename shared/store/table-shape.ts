/** The DynamoDB table, for the CDK and for IAM. Both keys are strings, and there is no index. */
export const TABLE_SHAPE = {
  partitionKey: 'pk',
  sortKey: 'sk',
  ttlAttribute: 'expires',
  /** Values of the partition key, as `dynamodb:LeadingKeys` names them under `ForAllValues:StringLike`. */
  partitions: {
    format: 'format',
    clusters: 'cluster#*',
    fleet: 'fleet',
    silences: 'silences',
    outbox: 'outbox',
    parked: 'parked',
    delivery: 'delivery',
  },
} as const;

const { format, clusters, fleet, silences, outbox, parked, delivery } = TABLE_SHAPE.partitions;

export type TableAction = 'Query' | 'PutItem' | 'UpdateItem' | 'DeleteItem';

/**
 * The partitions that each kind of work touches, by action. IAM judges a transaction by the actions in it, and may
 * give each of them the keys of the whole request, so a policy allows a work's writes in all that it writes to.
 */
export const TABLE_ACCESS = {
  /** `checkCluster` and `retireCluster`. */
  check: {
    Query: [format, clusters, silences],
    UpdateItem: [clusters],
    PutItem: [format, clusters, fleet, outbox],
    DeleteItem: [clusters, outbox],
  },
  /** `Store.fleet`. */
  list: { Query: [format, fleet] },
  /** `drainOutbox`. */
  drain: {
    Query: [format, clusters, fleet, silences, outbox, delivery],
    UpdateItem: [outbox],
    PutItem: [outbox, parked, delivery],
    DeleteItem: [outbox, parked, delivery],
  },
  /** Status, history and reports. */
  read: { Query: Object.values(TABLE_SHAPE.partitions) },
  /** `Store.putSilence`. */
  silence: { Query: [format, silences], PutItem: [silences] },
} satisfies Record<string, Partial<Record<TableAction, string[]>>>;
