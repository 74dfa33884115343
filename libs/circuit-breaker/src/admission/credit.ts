/** Picks an exact share of calls, evenly and with no dice. */
export class Credit {
  /** Starting with 1 picks the first call. */
  constructor(private credit: number) {}

  take(share: number): boolean {
    // The margin absorbs rounding: ten tenths add up to less than one.
    const isPicked = this.credit >= 1 - 1e-9;
    this.credit += share - (isPicked ? 1 : 0);
    return isPicked;
  }
}
