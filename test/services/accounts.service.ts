import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-firebreak';
import { DataSource } from 'typeorm';

// Add these to the options of TypeOrmModule.forRoot(). They are in milliseconds.
export const limits = { connectTimeoutMS: 2000, extra: { lock_timeout: 500, statement_timeout: 2000 } };

/** A serialization failure, a deadlock or a lock timeout. After these, nothing has been committed. */
const isConflict = (error: unknown) => ['40001', '40P01', '55P03'].includes((error as { code: string }).code);

@Injectable()
export class AccountsService {
  constructor(private readonly database: DataSource) {}

  @CircuitBreaker('database', { timeout: false, retry: { attempts: 3, when: isConflict } })
  transfer(from: number, to: number, amount: number): Promise<void> {
    return this.database.transaction(async (manager) => {
      await manager.query('update account set balance = balance - $2 where id = $1', [from, amount]);
      await manager.query('update account set balance = balance + $2 where id = $1', [to, amount]);
    });
  }
}
