import { isDeepStrictEqual } from 'node:util';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { Problems, type Problem } from '../config/problems.js';
import type { RulesDocument, RulesSource } from '../config/rules-source.js';
import { parseRules, type RuleLayers } from '../config/rules.js';
import { fileBreakerSchema, type Layer } from '../config/schema.js';
import type { Catalog } from './catalog.js';
import type { Runtime } from '../breaker/runtime.js';

/** One mistake in `defaults` can show in every breaker, and finding a line takes a search of the document. */
const MOST_AT_BOOT = 100;
const MOST_LOGGED = 20;

/** Keeps one app in step with a source of rules, and tells where in the source each mistake stands. */
export class LiveRules {
  private inForce!: RulesDocument;
  private wasRefused = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly catalog: Catalog,
    private readonly source: RulesSource,
  ) {}

  /** Throws if the source cannot be read: every breaker that it defines would be reported as missing. */
  readAtBoot(problems: Problems): RuleLayers {
    try {
      this.inForce = this.source.read();
    } catch (error) {
      problems.add(messageOf(error));
      problems.throwIfAny();
    }
    const mistakes = new Problems();
    const file = parseRules(this.inForce.rules, 'Rules', mistakes, fileBreakerSchema);
    if (mistakes.found.length === 0) this.warnOfDoubts();
    for (const line of linesFor(mistakes, this.inForce, MOST_AT_BOOT)) problems.add(line);
    return file;
  }

  /** A conflict's text, with its line if `file` has a part in it. */
  place(conflict: Problem, file: RuleLayers): string {
    const path = pathToBlame(conflict, file);
    return path === undefined ? conflict.text : `${this.inForce.locate(path)}: ${conflict.text}`;
  }

  /** Reloads on every change, until the returned function is called. */
  watch(): () => void {
    return this.source.watch(() => {
      try {
        this.reload();
      } catch (error) {
        this.wasRefused = true;
        this.runtime.log.write('error', `Rules not reloaded; the last good ones stay. ${messageOf(error)}`);
      }
    });
  }

  private reload(): void {
    const { catalog } = this;
    const document = this.source.read(this.inForce);
    const problems = new Problems();
    const before = catalog.book.layers.file;
    const file = parseRules(document.rules, 'Rules', problems, fileBreakerSchema);
    const layers = catalog.book.withFile(file);
    for (const conflict of catalog.problemsWith(layers)) {
      problems.add(conflict.text, pathToBlame(conflict, file) ?? conflict.path);
    }
    if (problems.found.length > 0) throw new CircuitBreakerSetupError(linesFor(problems, document, MOST_LOGGED));

    catalog.commit(layers);
    const isNew = document !== this.inForce;
    this.inForce = document;
    if (isNew) this.warnOfDoubts();
    const changes = describeChanges(before, file);
    if (changes !== '' || this.wasRefused) {
      this.runtime.log.write('log', `Rules reloaded from ${document.locate([])}: ${changes || 'nothing changed'}.`);
    }
    this.wasRefused = false;
  }

  /** Logs what the file format allows but options in code do not, such as `window: 12`. */
  private warnOfDoubts(): void {
    const doubts = new Problems();
    parseRules(this.inForce.rules, 'Rules', doubts);
    for (const line of linesFor(doubts, this.inForce, MOST_LOGGED)) this.runtime.log.write('warn', line);
  }
}

/** The first mistakes, each with its place in the document. */
function linesFor({ found }: Problems, document: RulesDocument, most: number): string[] {
  const lines = found.slice(0, most).map(({ path, text }) => `${document.locate(path)}: ${text}`);
  return found.length > most ? [...lines, `And ${found.length - most} more.`] : lines;
}

/** Where the file sets the option at fault, or else the one that it conflicts with. */
function pathToBlame({ path, text }: Problem, file: RuleLayers): readonly string[] | undefined {
  const [, name, option] = path;
  if (typeof name !== 'string' || typeof option !== 'string') return undefined;
  const options = [option, ...['timeout', 'deadline', 'window'].filter((other) => text.includes(` ${other}`))];
  const setIn = (layer: Layer = {}, ...at: string[]): string[][] =>
    options.filter((each) => Reflect.get(layer, each) !== undefined).map((each) => [...at, each]);
  return [...setIn(file.breakers.get(name), 'breakers', name), ...setIn(file.defaults, 'defaults')][0];
}

/** Naming what was added also shows up a misspelt breaker, which is otherwise a valid new one. */
function describeChanges(before: RuleLayers, after: RuleLayers): string {
  const [old, fresh] = [before.breakers, after.breakers];
  const names = {
    changed: [...fresh.keys()].filter((name) => old.has(name) && !isDeepStrictEqual(old.get(name), fresh.get(name))),
    added: [...fresh.keys()].filter((name) => !old.has(name)),
    removed: [...old.keys()].filter((name) => !fresh.has(name)),
  };
  const parts = Object.entries(names).flatMap(([verb, list]) => (list.length === 0 ? [] : `${verb} ${show(list)}`));
  return [...(isDeepStrictEqual(before.defaults, after.defaults) ? [] : ['changed defaults']), ...parts].join(', ');
}

function messageOf(error: unknown): string {
  return (error as Error | undefined)?.message ?? show(error);
}
