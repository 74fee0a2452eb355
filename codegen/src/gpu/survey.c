#define OWN_BOX \
  const i64 box = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X; \
  if (box >= BOXES_X * BOXES_Y * BOXES_Z) return; \
  const i64 bx = box % BOXES_X, by = box / BOXES_X % BOXES_Y, bz = box / BOXES_X / BOXES_Y

/* A box at an upper end looks at its last cell several times, so that every loop has a known length. */
#define CLAMPED(cell, cells) ((cell) < (cells) ? (cell) : (cells) - 1)

/* Finds the state that each box holds. One that was quiet is still at rest. */
KERNEL void look(FIELDS GLOBAL const u64 *states, GLOBAL const unsigned char *verdicts, GLOBAL unsigned char *own, i32 everywhere) {
  OWN_BOX;
  if (!everywhere && verdicts[box] != BUSY) return;
  const i64 corner = FIRST + bx * SIZE_X + by * SIZE_Y * STRIDE_Y + bz * SIZE_Z * STRIDE_Z;
  i32 found = BUSY;
  for (i32 state = 0; state < STATES; state++) {
    word differences = 0;
    for (i32 c = 0; c < COMPONENTS; c++) differences |= DIFFERENCES(corner + c * COMPONENT_STRIDE, (word)states[state * COMPONENTS + c]);
    if (differences == 0) found = state + 1;
  }
  for (i32 layer = 0; found != BUSY && layer < COMPONENTS * SIZE_Z; layer++) {
    const word bits = (word)states[(found - 1) * COMPONENTS + layer / SIZE_Z];
    const i64 start = FIRST + layer / SIZE_Z * COMPONENT_STRIDE + CLAMPED(bz * SIZE_Z + layer % SIZE_Z, CELLS_Z) * STRIDE_Z;
    word differences = 0;
    for (i32 y = 0; y < SIZE_Y; y++) {
      for (i32 x = 0; x < SIZE_X; x++) {
        differences |= DIFFERENCES(start + CLAMPED(by * SIZE_Y + y, CELLS_Y) * STRIDE_Y + CLAMPED(bx * SIZE_X + x, CELLS_X), bits);
      }
    }
    if (differences != 0) found = BUSY;
  }
  own[box] = (unsigned char)found;
}

/* A box is quiet if all in its vicinity hold its state. A vicinity is its first box, a count, and the calm states. */
KERNEL void judge(GLOBAL const u32 *vicinities, GLOBAL const unsigned char *own, GLOBAL unsigned char *verdicts) {
  OWN_BOX;
  GLOBAL const u32 *x = vicinities + 3 * bx, *y = vicinities + 3 * (BOXES_X + by), *z = vicinities + 3 * (BOXES_X + BOXES_Y + bz);
  const u32 state = own[box];
  u32 differences = state == BUSY || ((x[2] & y[2] & z[2]) >> (state - 1) & 1) == 0;
  for (u32 k = z[0]; differences == 0 && k < z[0] + z[1]; k++) {
    for (u32 j = y[0]; j < y[0] + y[1]; j++) {
      GLOBAL const unsigned char *row = own + (k % (u32)BOXES_Z * BOXES_Y + j % (u32)BOXES_Y) * BOXES_X;
      for (u32 i = x[0]; i < x[0] + x[1]; i++) differences |= row[i % (u32)BOXES_X] ^ state;
    }
  }
  verdicts[box] = (unsigned char)(differences == 0 ? state : BUSY);
}
