/* The tables of levels that several formats share. */
#ifndef EK_FORMATS_LEVELS_H
#define EK_FORMATS_LEVELS_H

static const float iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};

/* The E2M1 floats, doubled; scales are halved to match. */
static const float fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* For a normal distribution. */
static const float tbq4_levels[16] = {
    -2.7321365f, -2.0685055f, -1.6175243f, -1.2557391f, -0.9419147f, -0.6564307f, -0.3878412f, -0.1283243f,
    0.1283243f,  0.3878412f,  0.6564307f,  0.9419147f,  1.2557391f,  1.6175243f,  2.0685055f,  2.7321365f};

#endif
