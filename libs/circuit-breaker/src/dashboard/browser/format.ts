const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric' });

/** Characters that take no room or look like a plain space, and spaces that a reader cannot count. */
const UNSEEN = /[\p{C}\p{Default_Ignorable_Code_Point}]|[^\S ]|(?<=^| ) | (?= |$)/gu;

export function amount(value: number): string {
  return short.format(Math.abs(value) < 1 ? Number(value.toFixed(2)) : value);
}

export function percent(share: number): string {
  if (share > 0 && share < 0.01) return '<1%';
  return share > 0.99 && share < 1 ? '>99%' : `${Math.round(share * 100)}%`;
}

export function latency(ms: number): string {
  return ms < 1000 ? `${amount(ms)} ms` : `${amount(ms / 1000)} s`;
}

export function span(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 120) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.floor(minutes / 1440)} days`;
}

export function timeOfDay(at: string | number): string {
  return clock.format(new Date(at));
}

export function dateAndTime(at: string): string {
  return `${calendar.format(new Date(at))}, ${timeOfDay(at)}`;
}

export function dateAndAge(at: string, now: number): string {
  return `${dateAndTime(at)} (${span(now - Date.parse(at))} ago)`;
}

/** A name with every character made visible, so that `acme ` cannot pass for `acme`. */
export function visible(name: string): string {
  return name.replace(UNSEEN, (unseen) => (unseen === ' ' ? '␣' : `\\u{${unseen.codePointAt(0)!.toString(16)}}`));
}

/** Joins the facts that there are. */
export function facts(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(' · ');
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;
}
