/** What the form offers for each workload. The server decides what can run, and says why not. */

export interface Option {
  name: string;
  label: string;
  /** Its default, as the server has it. */
  placeholder?: string;
  choices?: string[];
}

interface Workload {
  label: string;
  engines: string[];
  /** Ticked to begin with. */
  usual: string[];
  options: Option[];
}

const BOTH = ["false", "true"];

export const WORKLOADS = {
  block: {
    label: "Block I/O",
    engines: [
      "psync",
      "posixaio",
      "libaio",
      "io_uring",
      "io_uring+iopoll",
      "io_uring+sqpoll",
      "io_uring+sqpoll+iopoll",
      "io_uring+fixedbufs+fixedfiles",
    ],
    usual: ["libaio", "io_uring", "io_uring+sqpoll"],
    options: [
      { name: "buffered", label: "Buffered", choices: BOTH },
      { name: "cache", label: "Page cache", choices: ["cold", "hot"] },
      { name: "shared_files", label: "Threads share files", choices: BOTH },
      { name: "linked_fsync", label: "Linked fsync", choices: BOTH },
      { name: "read_percent", label: "Reads in a mix (%)", placeholder: "50" },
      { name: "files", label: "Files a thread", placeholder: "1" },
      { name: "submit_batch", label: "Submit batch", placeholder: "1" },
      { name: "complete_batch", label: "Complete batch", placeholder: "1" },
      { name: "fsync_every", label: "fsync every", placeholder: "N writes" },
      { name: "fdatasync_every", label: "fdatasync every", placeholder: "N writes" },
      { name: "dsync", label: "O_DSYNC", choices: BOTH },
      { name: "rate", label: "Offered I/Os a second", placeholder: "flat out" },
      { name: "arrival", label: "Arrivals", choices: ["fixed", "poisson"] },
      { name: "burst", label: "I/Os due at once", placeholder: "1" },
      { name: "zipf", label: "Zipf exponent", placeholder: "uniform" },
      { name: "cpus", label: "CPUs", placeholder: "all" },
    ],
  },
  ipc: {
    label: "Pipes and sockets",
    engines: ["getpid", "blocking", "poll", "epoll", "io_uring", "io_uring+sqpoll", "io_uring+multishot"],
    usual: ["poll", "epoll", "io_uring"],
    options: [
      { name: "transport", label: "Transport", choices: ["pipe", "socketpair"] },
      { name: "untimed_write", label: "Write left untimed", choices: BOTH },
      { name: "descriptors", label: "Descriptors watched", placeholder: "1" },
      { name: "batch", label: "Ready at once", placeholder: "1" },
      { name: "message_size", label: "Message size (bytes)", placeholder: "64" },
    ],
  },
  files: {
    label: "Many files",
    engines: ["loop", "threads", "pool", "io_uring", "io_uring+linked"],
    usual: ["loop", "threads", "io_uring"],
    options: [
      { name: "operation", label: "Operation", choices: ["read", "hash", "statx"] },
      { name: "cache", label: "Page cache", choices: ["hot", "cold"] },
      { name: "file_size", label: "File size (bytes)", placeholder: "100000" },
      { name: "threads", label: "Threads", placeholder: "4" },
      { name: "batch", label: "Files in flight", placeholder: "32" },
    ],
  },
  // Its engines are the benchmarks that the chosen hosts name.
  command: {
    label: "Own benchmark",
    engines: [] as string[],
    usual: [] as string[],
    options: [] as Option[],
  },
} satisfies Record<string, Workload>;

export type WorkloadName = keyof typeof WORKLOADS;

export const PATTERNS = ["randread", "randwrite", "randrw", "read", "write", "rw"];
