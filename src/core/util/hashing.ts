// Every request hashes its token, and Web Crypto would take that to another thread and back.
import { sha256 as digest } from '@noble/hashes/sha2.js';
import { bytesToHex, randomBytes, utf8ToBytes } from '@noble/hashes/utils.js';

export const newToken = (): string => bytesToHex(randomBytes(32));

export const sha256 = (text: string): string => bytesToHex(digest(utf8ToBytes(text)));
