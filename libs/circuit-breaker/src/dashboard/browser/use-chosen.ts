import { useEffect, useState } from 'preact/hooks';

/** The choice is kept in the address, so that it can be shared and Back works. */
export function linkTo(breaker: string): string {
  return `#${new URLSearchParams({ breaker })}`;
}

function chosenNow(): string | undefined {
  return new URLSearchParams(location.hash.slice(1)).get('breaker') || undefined;
}

/** The name of the breaker that the viewer chose, if any. */
export function useChosen(): string | undefined {
  const [chosen, setChosen] = useState(chosenNow);
  useEffect(() => {
    const follow = (): void => setChosen(chosenNow());
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return chosen;
}
