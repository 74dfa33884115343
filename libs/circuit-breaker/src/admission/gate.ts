import { WaitQueue, type Waiter } from '../limits/wait-queue.js';
import { LinkedList } from '../timers/linked-list.js';
import type { Timers } from '../timers/timers.js';

/** A call that waits for a circuit. */
export interface HeldCall extends Waiter {
  /** Calls of one lane get the same answer from the circuit, so only the first of them asks. */
  readonly lane: string;
  readonly arrivedAt: number;
  /** It waits because of `waitWhileOpen`. A backlog of such jobs lets other calls go first. */
  readonly isPatient: boolean;
  /** The time until it should ask again, unless another call ends first. */
  nextChanceMs(now: number): number;
}

/** Every call that waits for one circuit, in order of arrival. A kind of call that is held does not hold up another. */
export class Gate extends WaitQueue<HeldCall> {
  private readonly lanes = new Map<string, LinkedList<Waiter>>();
  private count = 0;

  constructor(timers: Timers) {
    super(timers, (now) => Math.min(...this.heads().map((call) => call.nextChanceMs(now))));
  }

  override get size(): number {
    return this.count;
  }

  sizeOf(lane: string): number {
    return this.lanes.get(lane)?.size ?? 0;
  }

  protected override get first(): HeldCall | undefined {
    return this.heads()[0];
  }

  protected override link(call: HeldCall): void {
    if (!this.lanes.has(call.lane)) this.lanes.set(call.lane, new LinkedList());
    this.lanes.get(call.lane)!.append(call);
    this.count++;
  }

  protected override unlink(call: HeldCall): void {
    const lane = this.lanes.get(call.lane)!;
    lane.remove(call);
    if (lane.size === 0) this.lanes.delete(call.lane);
    this.count--;
  }

  protected override passOne(now: number): boolean {
    return this.heads().some((call) => this.lanes.get(call.lane)?.first === call && call.tryPass(now));
  }

  private heads(): HeldCall[] {
    return Array.from(this.lanes.values(), ({ first }) => first as HeldCall).sort(
      (a, b) => Number(a.isPatient) - Number(b.isPatient) || a.arrivedAt - b.arrivedAt,
    );
  }
}
