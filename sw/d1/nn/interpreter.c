// Runs a thread's commands, and has those that wait, transfer and signal.
//
// Each thread counts the tasks that it has finished. The count is in its mailbox, which has the same address in
// every node, and it copies the count to the nodes that wait for it. A thread sleeps while it waits. One in the
// same node wakes it directly, and one in another by raising its doorbell, which is a semaphore.
#include "commands.h"

typedef struct {
  uint64_t words[4];
} Descriptor;

typedef COMMAND {
  address routine;
  uint16_t count;
  uint8_t doorbell, begins_task;
  struct {
    address mailbox;
    uint32_t finished;
  } waits[];
} Wait;

typedef COMMAND {
  address routine, mailbox;
  uint32_t finished, sleepers;
} End;

typedef COMMAND {
  address routine;
  uint8_t count, semaphore;
  uint16_t awaited;
  Descriptor descriptors[];
} Transfer;

typedef COMMAND {
  address routine, indices;
  uint32_t count, length, remote_step, local_step;
  uint64_t semaphore;
  Descriptor first;
} Lookup;

typedef COMMAND {
  address routine, next_page;
  uint32_t semaphore, doorbell;
  Descriptor page_after;
} TurnPage;

// The host writes each thread's first commands here. They fetch its first page, and turn to it.
uint64_t nn_boot[4][16];

// It never returns, and keeps nothing in a register, so a routine need not save any.
int main(void) {
  register const void* command __asm__("a0") = nn_boot[thread_id()];
  __asm__ volatile("1: lwu t1, 0(a0)\n jalr t1\n j 1b" : : "r"(command) : "memory");
  __builtin_unreachable();
}

// The host times each task by these writes to the console.
static inline void stamp(void) { D1_WRITE_CSR(D1_CSR_CONSOLE, 0); }

static inline void start(const Descriptor* descriptor) {
  const Descriptor d = *descriptor;
  (void)d1_dma_set(d.words[0], d.words[1]);
  (void)d1_dma_start(d.words[2], d.words[3]);
}

const void* nn_wait(const Wait* command) {
  const long count = command->count;
  for (long n = 0; n < count; n++) {
    const volatile uint32_t* mailbox = AT(uint32_t, command->waits[n].mailbox);
    while (*mailbox < command->waits[n].finished) {
      if (!d1_sem_take(command->doorbell, 1)) thread_sleep();
    }
  }
  if (command->begins_task) stamp();
  return &command->waits[count];
}

const void* nn_end(const End* command) {
  const End end = *command;
  stamp();  // As it writes a CSR, it first waits for the task's vector stores.
  *AT(volatile uint32_t, end.mailbox) = end.finished;
  thread_wake(end.sleepers);
  return command + 1;
}

const void* nn_transfer(const Transfer* command) {
  const long count = command->count;
  for (long n = 0; n < count; n++) start(&command->descriptors[n]);
  if (command->awaited) semaphore_wait(command->semaphore, command->awaited);
  return &command->descriptors[count];
}

const void* nn_lookup(const Lookup* command) {
  const Lookup lookup = *command;
  Descriptor pull = lookup.first;
  for (uint64_t n = 0; n < lookup.count; n++) {
    const int64_t given = AT(const int32_t, lookup.indices)[n];
    const uint64_t index = given < 0 ? given + lookup.length : given;
    if (index >= lookup.length) _Exit(NN_BAD_INDEX);
    pull.words[2] = lookup.first.words[2] + n * lookup.local_step + (index * lookup.remote_step << 32);
    start(&pull);
  }
  semaphore_wait(lookup.semaphore, lookup.count);
  return command + 1;
}

// The page after the next replaces this one.
const void* nn_turn_page(const TurnPage* command) {
  const TurnPage turn = *command;
  semaphore_wait(turn.semaphore, 1);
  start(&turn.page_after);
  // A signal that came before its wait has left the doorbell raised, and enough of those would overflow it.
  (void)d1_sem_take(turn.doorbell, semaphore_value(turn.doorbell));
  return AT(const void, turn.next_page);
}

const void* nn_finish(const void* command) { _Exit(0); }
