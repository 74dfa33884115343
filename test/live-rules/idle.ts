// Follows a rules file in a process of its own, which has nothing else to do.
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';

console.log(new CircuitBreakerRegistry({ rules: rulesFile(process.argv[2], { settleFor: '1m' }) }).has('a'));
