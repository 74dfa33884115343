import { useEffect, useState } from 'preact/hooks';

/** What the viewer is looking at. It is kept in the address, so that it can be shared and Back works. */
export interface Choice {
  breaker?: string;
  /** The key or target that is searched for. */
  circuit?: string;
  /** Which page of keys or targets. */
  page?: string;
}

export function linkTo(choice: Choice): string {
  return `#${new URLSearchParams(Object.entries(choice).filter(([, value]) => value))}`;
}

export function choiceIn(hash: string): Choice {
  const params = new URLSearchParams(hash.slice(1));
  const page = params.get('page')?.match(/^[1-9]\d{0,5}$/)?.[0];
  return { breaker: params.get('breaker') || undefined, circuit: params.get('circuit') || undefined, page };
}

/** The viewer's choice, and a function that changes it without adding to the browser's history. */
export function useChoice(): [Choice, (choice: Choice) => void] {
  const [choice, setChoice] = useState(() => choiceIn(location.hash));
  useEffect(() => {
    const follow = (): void => setChoice(choiceIn(location.hash));
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  function replace(next: Choice): void {
    history.replaceState(null, '', linkTo(next));
    setChoice(next);
  }
  return [choice, replace];
}
