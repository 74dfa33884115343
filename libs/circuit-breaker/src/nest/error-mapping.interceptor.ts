import type { ExecutionContext } from '@nestjs/common';
import type { Observable } from 'rxjs';

/** Changes nothing: the filters of `ErrorMapping` see an interceptor's errors too. */
export function mapMessageErrors(answer: Observable<unknown>, _context: ExecutionContext): Observable<unknown> {
  return answer;
}
