/**
 * The alias of a `check` function that only diagnoses. Whoever may invoke the function itself can pose as its
 * queue, and so have a credential sent anywhere. IAM can grant the alias alone.
 */
export const DOCTOR_ALIAS = 'doctor';

export function isDoctorCall(invokedFunctionArn: string | undefined): boolean {
  return invokedFunctionArn?.split(':')[7] === DOCTOR_ALIAS;
}
