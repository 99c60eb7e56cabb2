/** A seccomp filter for the kernel interfaces that namespaces do not isolate. */
import { constants } from 'node:os';

/** `AUDIT_ARCH_*` and system call numbers, where Codex runs. `clone` is `clone` and `unshare`. */
const ARCHITECTURES = {
  x64: {
    audit: 0xc000003e,
    socket: 41,
    socketpair: 53,
    clone: [56, 272],
    keyring: [248, 249, 250],
  },
  arm64: {
    audit: 0xc00000b7,
    socket: 198,
    socketpair: 199,
    clone: [220, 97],
    keyring: [217, 218, 219],
  },
};
/** An io_uring can create a socket without the `socket` system call. */
const IO_URING_SETUP = 425;
/** Its flags are in memory, which a filter cannot read. On `ENOSYS` its callers use `clone`. */
const CLONE3 = 435;
/**
 * In a user namespace of its own, a command could detach every mount. The kernel would then let it
 * rename or delete a hidden or read-only path, through a descriptor of the directory.
 */
const CLONE_NEWUSER = 0x10000000;
const X32_SYSCALL_BIT = 0x40000000;

const AF_UNIX = 1;
/** `AF_INET`, `AF_INET6` and `AF_NETLINK`. `AF_VSOCK`, for one, reaches the hypervisor. */
const NAMESPACED_FAMILIES = [2, 10, 16];
/** `SOCK_STREAM` and `SOCK_SEQPACKET`. One end of a datagram pair can send to any socket file. */
const CONNECTED_TYPES = [1, 5];
const SOCKET_TYPE_MASK = 0xf;

/** Offsets in `struct seccomp_data`. */
const OFFSETS = { syscall: 0, architecture: 4, firstArgument: 16, secondArgument: 24 };

type Instruction = readonly [opcode: number, ifTrue: number, ifFalse: number, operand: number];

const loadWord = (offset: number): Instruction => [0x20, 0, 0, offset];
const maskWord = (mask: number): Instruction => [0x54, 0, 0, mask];
const returnError = (errno: number): Instruction => [0x06, 0, 0, 0x00050000 | errno];
const RETURN_ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];

function runIfEqual(value: number, ...body: Instruction[]): Instruction[] {
  return [[0x15, 0, body.length, value], ...body];
}

function allowOnly(values: readonly number[]): Instruction[] {
  const allowed = values.flatMap((value) => runIfEqual(value, RETURN_ALLOW));
  return [...allowed, returnError(constants.errno.EPERM)];
}

/** The BPF program for bubblewrap's `--seccomp`. The kernel keyring holds the user's secrets. */
export function compileSeccompFilter(allowsUnixSockets: boolean): Buffer {
  const { audit, socket, socketpair, clone, keyring } =
    ARCHITECTURES[process.arch as keyof typeof ARCHITECTURES];
  const unsupported = returnError(constants.errno.ENOSYS);
  const families = [...NAMESPACED_FAMILIES, ...(allowsUnixSockets ? [AF_UNIX] : [])];
  const pairRules = runIfEqual(
    socketpair,
    loadWord(OFFSETS.secondArgument),
    maskWord(SOCKET_TYPE_MASK),
    ...allowOnly(CONNECTED_TYPES),
  );
  const cloneRules = [loadWord(OFFSETS.firstArgument), maskWord(CLONE_NEWUSER), ...allowOnly([0])];
  const program: Instruction[] = [
    loadWord(OFFSETS.architecture),
    [0x15, 1, 0, audit],
    unsupported,
    loadWord(OFFSETS.syscall),
    [0x35, 0, 1, X32_SYSCALL_BIT],
    unsupported,
    ...[...keyring, IO_URING_SETUP, CLONE3].flatMap((syscall) => runIfEqual(syscall, unsupported)),
    ...clone.flatMap((syscall) => runIfEqual(syscall, ...cloneRules)),
    ...runIfEqual(socket, loadWord(OFFSETS.firstArgument), ...allowOnly(families)),
    ...(allowsUnixSockets ? [] : pairRules),
    RETURN_ALLOW,
  ];

  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [opcode, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.writeUInt16LE(opcode, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
