import { hostname } from 'node:os';

/** Tells this process from the app's other instances. */
export const INSTANCE = `${hostname()}:${process.pid}`;
