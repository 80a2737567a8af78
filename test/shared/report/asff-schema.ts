import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { program } from '../../lab/programs.ts';

/** Security Hub's service model, as AWS publishes it in the botocore that moto brings. */
async function serviceModel() {
  const lib = join(await program('moto_server'), '../../lib');
  const python = readdirSync(lib).findLast((name) => /^python3\.\d\d$/.test(name));
  const file = join(lib, python, 'site-packages/botocore/data/securityhub/2018-10-26/service-2.json');
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** The model gives lengths only in a member's documentation. */
function limitsOf(documentation = '') {
  const length = /Maximum (?:length of (\d+)|of (\d+) length)/.exec(documentation);
  const pairs = /up to (\d+) key-value pairs.*?up to (\d+) characters.*?up to (\d+) characters/.exec(documentation);
  if (length) return { maxLength: Number(length[1] ?? length[2]) };
  if (!pairs) return {};
  const [count, key, value] = pairs.slice(1).map(Number);
  return { maxProperties: count, propertyNames: { maxLength: key }, additionalProperties: { maxLength: value } };
}

/** The JSON Schema of a shape. The whole model is too large to compile, so only the members in use are followed. */
function schemaOf(shapes, name, values) {
  const shape = shapes[name];
  if (shape.type === 'list') return { type: 'array', items: schemaOf(shapes, shape.member.shape, values.flat()) };
  if (shape.type === 'map') {
    const [propertyNames, additionalProperties] = [shape.key, shape.value].map((one) =>
      schemaOf(shapes, one.shape, []),
    );
    return { type: 'object', propertyNames, additionalProperties };
  }
  if (shape.type !== 'structure') return { type: shape.type, enum: shape.enum, pattern: shape.pattern };
  const properties = Object.entries<{ shape: string; documentation: string }>(shape.members).flatMap(
    ([key, member]) => {
      const given = values.map((value) => value?.[key]).filter((value) => value !== undefined);
      return given.length
        ? [[key, { allOf: [schemaOf(shapes, member.shape, given), limitsOf(member.documentation)] }]]
        : [];
    },
  );
  return {
    type: 'object',
    required: shape.required,
    properties: Object.fromEntries(properties),
    additionalProperties: false,
  };
}

/** What is wrong with these findings by the published model. */
export async function asffProblems(findings): Promise<string[]> {
  const items = schemaOf((await serviceModel()).shapes, 'AwsSecurityFinding', findings);
  const validate = new Ajv({ allErrors: true, strict: false }).compile({ type: 'array', items });
  validate(findings);
  return (validate.errors ?? []).map(({ instancePath, message }) => `${instancePath} ${message}`);
}
