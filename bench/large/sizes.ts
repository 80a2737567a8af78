/** Each host, workload, webhook and node has one certificate. */
export interface Sizes {
  namespaces: number;
  hosts: number;
  workloads: number;
  webhooks: number;
  /** At least 2, with the control plane's. */
  nodes: number;
  /** With the 3 of each workload and the 2 of each webhook. */
  pods: number;
  /** CustomResourceDefinitions. */
  definitions: number;
}

export const LARGE: Sizes = {
  namespaces: 50,
  hosts: 500,
  workloads: 300,
  webhooks: 30,
  nodes: 2000,
  pods: 10_000,
  definitions: 300,
};

export const MEDIUM: Sizes = {
  namespaces: 10,
  hosts: 10,
  workloads: 10,
  webhooks: 5,
  nodes: 15,
  pods: 1000,
  definitions: 60,
};

export function scaled(sizes: Sizes, scale: number): Sizes {
  const result = { ...sizes };
  for (const what of Object.keys(sizes) as (keyof Sizes)[]) result[what] = Math.max(1, Math.round(sizes[what] * scale));
  return result;
}
