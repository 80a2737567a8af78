/** All that the area `balancers` asks of AWS, as IAM names it. None changes anything or returns a private key. */
export const BALANCER_ACTIONS = {
  /** Classic balancers have another API, and the same action. */
  balancers: 'elasticloadbalancing:DescribeLoadBalancers',
  listeners: 'elasticloadbalancing:DescribeListeners',
  listenerCertificates: 'elasticloadbalancing:DescribeListenerCertificates',
  certificate: 'acm:DescribeCertificate',
  chain: 'acm:GetCertificate',
} as const;
