#define OWN_BOX \
  const i64 box = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X; \
  if (box >= BOXES_X * BOXES_Y * BOXES_Z) return; \
  const i64 bx = box % BOXES_X, by = box / BOXES_X % BOXES_Y, bz = box / BOXES_X / BOXES_Y; \
  GLOBAL const u32 *near_x = vicinities + 3 * bx, *near_y = vicinities + 3 * (BOXES_X + by), *near_z = vicinities + 3 * (BOXES_X + BOXES_Y + bz)

/* A box at an upper end looks at its last cell several times, so that every loop has a known length. */
#define CLAMPED(cell, cells) ((cell) < (cells) ? (cell) : (cells) - 1)

/* The bits in which the bytes of the boxes near one differ from a value. A vicinity is a first box, a count, and the
   calm states. */
FUNCTION u32 differences_near(GLOBAL const u32 *x, GLOBAL const u32 *y, GLOBAL const u32 *z, GLOBAL const unsigned char *bytes, u32 value) {
  u32 differences = 0;
  for (u32 k = z[0]; differences == 0 && k < z[0] + z[1]; k++) {
    for (u32 j = y[0]; j < y[0] + y[1]; j++) {
      GLOBAL const unsigned char *row = bytes + (k % (u32)BOXES_Z * BOXES_Y + j % (u32)BOXES_Y) * BOXES_X;
      for (u32 i = x[0]; i < x[0] + x[1]; i++) differences |= row[i % (u32)BOXES_X] ^ value;
    }
  }
  return differences;
}

/* Finds the state that each box holds. One that was quiet is still at rest, and only its neighbours can end that. */
KERNEL void look(FIELDS GLOBAL const u64 *states, GLOBAL const u32 *vicinities, GLOBAL unsigned char *own, GLOBAL const unsigned char *verdicts, i32 everywhere) {
  OWN_BOX;
  if (!everywhere && (verdicts[box] != BUSY || own[box] == BUSY || !differences_near(near_x, near_y, near_z, verdicts, BUSY))) return;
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

/* A box is quiet if all in its vicinity hold its state. Unless the survey looked everywhere, a busy box stays busy. */
KERNEL void judge(GLOBAL const u32 *vicinities, GLOBAL const unsigned char *own, GLOBAL unsigned char *verdicts, i32 everywhere) {
  OWN_BOX;
  if (!everywhere && verdicts[box] == BUSY) return;
  const u32 state = own[box];
  const bool is_calm = state != BUSY && ((near_x[2] & near_y[2] & near_z[2]) >> (state - 1) & 1) != 0;
  verdicts[box] = (unsigned char)(is_calm && !differences_near(near_x, near_y, near_z, own, state) ? state : BUSY);
}

/* The region x0..x1 is cut into nx tiles of tx cells, and so on. A tile is busy unless all its boxes agree. */
KERNEL void judge_tiles(GLOBAL const unsigned char *verdicts, GLOBAL unsigned char *of_tiles, i32 all_are_busy,
    i32 x0, i32 y0, i32 z0, i32 x1, i32 y1, i32 z1, i32 tx, i32 ty, i32 tz, i32 nx, i32 ny, i32 nz) {
  const i32 tile = (i32)(BLOCK_X * BLOCK_SIZE_X + THREAD_X);
  if (tile >= nx * ny * nz) return;
  const i32 x = x0 + tile % nx * tx, y = y0 + tile / nx % ny * ty, z = z0 + tile / nx / ny * tz;
  u32 all = 255, any = 0;
  for (i32 k = z / (i32)SIZE_Z; k <= (min(z + tz, z1) - 1) / (i32)SIZE_Z; k++) {
    for (i32 j = y / (i32)SIZE_Y; j <= (min(y + ty, y1) - 1) / (i32)SIZE_Y; j++) {
      for (i32 i = x / (i32)SIZE_X; i <= (min(x + tx, x1) - 1) / (i32)SIZE_X; i++) {
        const u32 verdict = verdicts[(k * BOXES_Y + j) * BOXES_X + i];
        all &= verdict, any |= verdict;
      }
    }
  }
  of_tiles[tile] = (unsigned char)(all == any && !all_are_busy ? all : BUSY);
}

/* Each block lists the tiles of one verdict, and fills the list up with NO_TILE. They stay in order, so that neighbours
   run at the same time and share their loads in the L2 cache. */
KERNEL void list_tiles(GLOBAL const unsigned char *of_tiles, GLOBAL u32 *lists, i32 count) {
  SHARED i32 found[MOST_LISTING_THREADS];
  const i32 threads = (i32)BLOCK_SIZE_X, thread = (i32)THREAD_X, share = (count + threads - 1) / threads;
  const i32 first = min(thread * share, count), end = min(first + share, count);
  GLOBAL u32 *const list = lists + (i64)BLOCK_X * count;
  i32 own = 0, place = 0, total = 0;
  for (i32 tile = first; tile < end; tile++) own += of_tiles[tile] == BLOCK_X;
  found[thread] = own;
  BARRIER();
  for (i32 other = 0; other < threads; other++) total += found[other], place += other < thread ? found[other] : 0;
  for (i32 tile = first; tile < end; tile++) if (of_tiles[tile] == BLOCK_X) list[place++] = (u32)tile;
  for (place = total + thread; place < count; place += threads) list[place] = (u32)NO_TILE;
}
