import { ACCOUNT } from '../lab/moto.ts';

interface Need {
  action: string;
  resource: string;
  /** For DynamoDB, the partition that is touched. */
  leadingKey?: string;
  /** In a transaction, the partitions of all its actions, which IAM may hold against each. */
  transactionKeys?: string[];
  /** For a load balancer or a certificate, the region that is asked. */
  region?: string;
}

/** The permissions that IAM asks of one request. A request that this does not know is an error. */
export function needsOf({ service, action, method, path, headers, body }): Need[] {
  const [, region] = /\/\d{8}\/([^/]+)\//.exec(headers.authorization);
  const arn = (resource) => `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`;
  const need = (name, resource) => [{ action: `${service}:${name}`, resource }];
  const input = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
  const ofItem = (name, { TableName, IndexName, Key, Item, ExpressionAttributeValues: values }) => ({
    action: `dynamodb:${name}`,
    resource: arn(IndexName ? `table/${TableName}/index/${IndexName}` : `table/${TableName}`),
    leadingKey: ((Key ?? Item)?.pk ?? values[':pk'] ?? values[':list']).S,
  });

  switch (`${service} ${action || method}`) {
    case 'dynamodb TransactWriteItems': {
      const needs = input.TransactItems.flatMap(Object.entries).map(([kind, each]) => ofItem(`${kind}Item`, each));
      return needs.map((each) => ({ ...each, transactionKeys: needs.map(({ leadingKey }) => leadingKey) }));
    }
    case 'dynamodb Query':
    case 'dynamodb PutItem':
    case 'dynamodb UpdateItem':
    case 'dynamodb DeleteItem':
      return [ofItem(action, input)];
    case 'dynamodb DescribeTable':
      return need(action, arn(`table/${input.TableName}`));
    case 'sqs SendMessageBatch':
      return need('SendMessage', arn(input.QueueUrl.split('/').at(-1)));
    case 'sns Publish':
    case 'sns PublishBatch':
      return need('Publish', input.TopicArn);
    case 'sns ListSubscriptionsByTopic':
      return need(action, input.TopicArn);
    case 'lambda POST':
      return need('InvokeFunction', arn(`function:${path.split('/')[3]}`));
    case 'securityhub POST':
      return input.Findings.flatMap(({ ProductArn }) => need('BatchImportFindings', ProductArn));
    case 'secretsmanager GetSecretValue':
      return need(action, input.SecretId.startsWith('arn:') ? input.SecretId : arn(`secret:${input.SecretId}-AbCdEf`));
    case 'secretsmanager ListSecrets':
      return need(action, '*');
    case 'ssm GetParameter':
      return need(action, arn(`parameter/${input.Name.replace(/^\//, '')}`));
    case 'sts AssumeRole':
      return need(action, input.RoleArn);
    case 'eks GET': {
      const [, , cluster, part] = path.split('?')[0].split('/');
      if (!cluster) return need('ListClusters', '*');
      return need(part ? 'ListCertificateAuthorities' : 'DescribeCluster', arn(`cluster/${cluster}`));
    }
    case 'elasticloadbalancing DescribeLoadBalancers':
    case 'elasticloadbalancing DescribeListeners':
    case 'elasticloadbalancing DescribeListenerCertificates':
    case 'acm DescribeCertificate':
    case 'acm GetCertificate':
      return [{ action: `${service}:${action}`, resource: input.CertificateArn ?? '*', region }];
    case 's3 PUT':
      return need('PutObject', `arn:aws:s3:::${decodeURIComponent(path.slice(1).split('?')[0])}`);
    default:
      throw new Error(`No permission is known for ${service} ${action || `${method} ${path}`}`);
  }
}

const matches = (patterns, text) =>
  [patterns].flat().some((pattern) => {
    const source = pattern
      .replace(/[.+^${}()|[\]\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.');
    return new RegExp(`^${source}$`).test(text);
  });

const OPERATORS = {
  StringEquals: (wanted, values) => values.some((each) => [wanted].flat().includes(each)),
  'ForAllValues:StringLike': (patterns, values) => values.every((each) => matches(patterns, each)),
  Null: (isAbsent, values) => isAbsent === String(values.length === 0),
};

/** A condition that this does not know allows nothing. */
export function allows(statements, { action, resource, leadingKey, transactionKeys = [], region }: Need): boolean {
  const about = statements.filter(({ Action, Resource }) => matches(Action, action) && matches(Resource, resource));
  const context = {
    'dynamodb:LeadingKeys': [leadingKey ?? [], transactionKeys].flat(),
    'aws:RequestedRegion': [region ?? []].flat(),
  };
  const holds = (Condition = {}) =>
    Object.entries(Condition).every(([operator, keys]) =>
      Object.entries(keys).every(([key, values]) => key in context && OPERATORS[operator]?.(values, context[key])),
    );
  return about.every(({ Effect }) => Effect === 'Allow') && about.some(({ Condition }) => holds(Condition));
}
