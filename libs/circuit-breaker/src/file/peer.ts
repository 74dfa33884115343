// A named import that an old version lacks would fail before the check could explain it.
import * as yaml from 'yaml';
import { requirePeerVersion } from '../errors/peer-version.js';

// The option `stringKeys` came with 2.6.
requirePeerVersion('file', 'yaml', 'Composer' in yaml && 'stringKeys' in new yaml.Document().options);

export const { Composer, isAlias, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, Parser } = yaml;
