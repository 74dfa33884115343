import { until } from '../until.js';

/** Repeats `check` until it no longer throws. Seldom, since a check may have to ask several processes. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  let result!: T;
  let failure: unknown;
  const passes = async (): Promise<boolean> => {
    try {
      result = await check();
      return true;
    } catch (error) {
      failure = error;
      return false;
    }
  };
  await until(passes, 20).catch(() => Promise.reject(failure));
  return result;
}
