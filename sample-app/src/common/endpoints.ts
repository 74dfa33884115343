/** Where the shop's dependencies are. Here `FakesModule` provides it; a real shop reads its configuration. */
export abstract class Endpoints {
  abstract readonly recommendations: string;
  abstract readonly shipping: string;
  abstract readonly payments: string;
  abstract readonly suppliers: readonly string[];
}
