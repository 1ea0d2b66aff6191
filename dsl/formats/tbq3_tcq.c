/* tbq3_tcq: trellis-coded TurboQuant. A value's state is a 9-bit window that moves 3 bits at a time, so 3
 * bits a value choose among 512 levels. Decoding is a look-up; encoding is a search for the best path. */
#include "formats/rotations.h"

typedef struct {
    ek_f16 d;
    uint8_t qs[49];
    uint8_t padding;
} tbq3_tcq;

/* This codebook is the work of spiritbuun (buun-llama-cpp). */
static const float tbq3_tcq_levels[512] = {
    -0.14559399f,   -0.09062801f,    -0.054925077f,   -0.03699251f,   -0.006363985f, 0.026264573f,
    0.067378916f,   0.121981815f,    -0.18648055f,    -0.106522456f,  -0.052047577f, -0.011695214f,
    0.021953275f,   0.059698727f,    0.09831437f,     0.16083933f,    -0.16390342f,  -0.12639847f,
    -0.0951318f,    -0.05938352f,    -0.028396897f,   0.005973862f,   0.049104784f,  0.11334257f,
    -0.25952467f,   -0.079778515f,   -0.036024813f,   0.0003641268f,  0.031858794f,  0.073280424f,
    0.11835553f,    0.19738495f,     -0.14218009f,    -0.10224814f,   -0.062498566f, -0.027066832f,
    0.00393002f,    0.040693f,       0.08257346f,     0.14548601f,    -0.18673635f,  -0.13438253f,
    -0.088401966f,  -0.05205436f,    -0.02032501f,    0.012399545f,   0.05127183f,   0.10316186f,
    -0.10807011f,   -0.065903045f,   -0.032206114f,   -0.0062006037f, 0.020679146f,  0.04422085f,
    0.08313074f,    0.16821936f,     -0.22979105f,    -0.14431947f,   -0.07689272f,  -0.02755307f,
    0.009225173f,   0.046684854f,    0.08834142f,     0.13766693f,    -0.22114082f,  -0.12612148f,
    -0.06890522f,   -0.016128855f,   0.036919f,       0.08474852f,    0.1494002f,    0.2322998f,
    -0.14933491f,   -0.099693604f,   -0.06738499f,    -0.037100967f,  -0.009332986f, 0.023535024f,
    0.060272533f,   0.109464675f,    -0.20200425f,    -0.07398328f,   -0.038700905f, -0.01714807f,
    0.011161969f,   0.04528101f,     0.08902637f,     0.19573534f,    -0.16645233f,  -0.124482535f,
    -0.089342155f,  -0.04427387f,    -0.007353691f,   0.028033108f,   0.066108435f,  0.15552913f,
    -0.22295763f,   -0.059887577f,   -0.018804537f,   0.020141022f,   0.059682943f,  0.097920544f,
    0.14080113f,    0.25698325f,     -0.14248224f,    -0.089685425f,  -0.050101686f, -0.017257255f,
    0.011412255f,   0.040830314f,    0.07400172f,     0.11997315f,    -0.18649384f,  -0.113997504f,
    -0.067775466f,  -0.033394672f,   0.006586988f,    0.05312057f,    0.10433043f,   0.22344802f,
    -0.16138338f,   -0.108194515f,   -0.076003f,      -0.05135381f,   -0.023365447f, 0.0087320795f,
    0.045431953f,   0.09113002f,     -0.1263044f,     -0.07225349f,   -0.032280035f, 0.0029231994f,
    0.019239848f,   0.05081419f,     0.077840395f,    0.121695265f,   -0.08928155f,  -0.044983763f,
    -0.009889568f,  0.020831043f,    0.05684458f,     0.09409702f,    0.13867535f,   0.19084482f,
    -0.14182915f,   -0.11380146f,    -0.06904074f,    -0.002002765f,  0.034864165f,  0.070399575f,
    0.11403063f,    0.15394832f,     -0.10876417f,    -0.056122433f,  -0.02267638f,  0.011113975f,
    0.039639056f,   0.074084364f,    0.10155376f,     0.12540291f,    -0.17693359f,  -0.13940524f,
    -0.10049578f,   -0.06796275f,    -0.036915872f,   0.00062823476f, 0.042142134f,  0.17906062f,
    -0.09253492f,   -0.04290128f,    -0.006311852f,   0.023908244f,   0.049849935f,  0.078770354f,
    0.10818172f,    0.15166481f,     -0.12429565f,    -0.07392063f,   -0.029114135f, 0.0059440783f,
    0.042675965f,   0.08425635f,     0.13836108f,     0.1863414f,     -0.11795639f,  -0.07033707f,
    -0.034163877f,  -0.0008773357f,  0.03334606f,     0.07188203f,    0.12216825f,   0.17097956f,
    -0.18718453f,   -0.14090346f,    -0.097799584f,   -0.059522875f,  -0.019208657f, 0.03079176f,
    0.09334672f,    0.15811224f,     -0.27198875f,    -0.16546582f,   -0.11433405f,  -0.06933013f,
    -0.04026183f,   -0.0061146915f,  0.029263576f,    0.07322499f,    -0.18471734f,  -0.102074504f,
    -0.0649257f,    -0.034418534f,   -0.009636157f,   0.023043344f,   0.05751496f,   0.09905984f,
    -0.22826399f,   -0.15946552f,    -0.09913176f,    -0.06585259f,   -0.0325209f,   0.001313243f,
    0.03556729f,    0.21612854f,     -0.13243781f,    -0.087299444f,  -0.049820945f, -0.016216082f,
    0.01799807f,    0.057916876f,    0.09001349f,     0.13221787f,    -0.19516511f,  -0.120894566f,
    -0.076130204f,  -0.051442243f,   -0.029535033f,   -0.0020043184f, 0.029452588f,  0.075566076f,
    -0.2727287f,    -0.15841717f,    -0.105432935f,   -0.06792948f,   -0.024532158f, 0.014960791f,
    0.054415092f,   0.101517834f,    -0.211536f,      -0.15015371f,   -0.0867679f,   -0.04414934f,
    -0.0042129597f, 0.033762872f,    0.07589151f,     0.12768789f,    -0.090428725f, -0.037582967f,
    0.0013173596f,  0.03900247f,     0.06840049f,     0.116906695f,   0.16584939f,   0.25382105f,
    -0.13446195f,   -0.07865091f,    -0.039625354f,   -0.0028398742f, 0.03019514f,   0.06799379f,
    0.11850997f,    0.17521496f,     -0.11350345f,    -0.058599845f,  -0.017512511f, 0.019431496f,
    0.055897832f,   0.093173414f,    0.1482071f,      0.22092152f,    -0.15165758f,  -0.08869354f,
    -0.04974287f,   -0.01705474f,    0.013134752f,    0.04367713f,    0.07733791f,   0.12430801f,
    -0.09329869f,   -0.04673005f,    -0.00045857552f, 0.042781368f,   0.07802363f,   0.11887439f,
    0.16250038f,    0.28612965f,     -0.1257107f,     -0.07786012f,   -0.03843933f,  -0.0075433915f,
    0.025822964f,   0.066053316f,    0.12021536f,     0.18341768f,    -0.16079275f,  -0.0492176f,
    -0.006114644f,  0.026215268f,    0.05699377f,     0.09813471f,    0.16080129f,   0.23786584f,
    -0.09980837f,   -0.048535258f,   -0.0096120685f,  0.025387142f,   0.05979822f,   0.09875251f,
    0.14474337f,    0.20324114f,     -0.1584654f,     -0.09938028f,   -0.061492465f, -0.03523542f,
    -0.0061364113f, 0.024916094f,    0.06037314f,     0.106796466f,   -0.20557843f,  -0.123237535f,
    -0.07734871f,   -0.044549115f,   -0.017114898f,   0.01616654f,    0.049574375f,  0.092319444f,
    -0.19221115f,   -0.14642999f,    -0.091701314f,   -0.055265956f,  -0.021026207f, 0.017720066f,
    0.05786183f,    0.110154524f,    -0.09956386f,    -0.03870283f,   0.003052007f,  0.034851722f,
    0.06256365f,    0.0962884f,      0.13979156f,     0.16582295f,    -0.18026546f,  -0.1244831f,
    -0.07424377f,   -0.03954519f,    -0.01221123f,    0.028641058f,   0.100819774f,  0.18240699f,
    -0.21520759f,   -0.15573645f,    -0.09820838f,    -0.051450998f,  -0.012993679f, 0.021135861f,
    0.058727216f,   0.105848536f,    -0.11207385f,    -0.08335689f,   -0.048542723f, -0.023198519f,
    0.0039304253f,  0.037778318f,    0.07813917f,     0.13106476f,    -0.17849164f,  -0.120988995f,
    -0.078016765f,  -0.043093704f,   -0.016565649f,   0.015182641f,   0.050754096f,  0.09595712f,
    -0.2213262f,    -0.13407415f,    -0.065785654f,   -0.013291034f,  0.032098345f,  0.07478225f,
    0.12431934f,    0.19174045f,     -0.095454164f,   -0.051898945f,  -0.015116375f, -0.012596778f,
    0.018636847f,   0.05006925f,     0.087654814f,    0.13754296f,    -0.15254061f,  -0.09576059f,
    -0.052086458f,  -0.01596074f,    0.017607626f,    0.04778498f,    0.08950204f,   0.14901252f,
    -0.26057002f,   -0.12472382f,    -0.074396215f,   -0.03764066f,   0.0011168446f, 0.061569117f,
    0.10793752f,    0.19771695f,     -0.08661132f,    -0.045195263f,  -0.016098704f, 0.012780116f,
    0.040476497f,   0.074102715f,    0.074102715f,    0.1263553f,     -0.14047913f,  -0.059587404f,
    -0.016261123f,  0.019801628f,    0.053541403f,    0.096650146f,   0.1500549f,    0.21051759f,
    -0.22986396f,   -0.11964334f,    -0.07266585f,    -0.026522418f,  0.018169926f,  0.058630653f,
    0.100647695f,   0.15919648f,     -0.13251697f,    -0.077567816f,  -0.042766172f, -0.011389967f,
    0.01831755f,    0.05304656f,     0.09620367f,     0.15567583f,    -0.119819686f, -0.06772876f,
    -0.028123451f,  0.0087624f,      0.014405836f,    0.048829112f,   0.08422175f,   0.13823749f,
    -0.16379014f,   -0.08956941f,    -0.041652776f,   0.008921398f,   0.05473602f,   0.10037984f,
    0.16022855f,    0.23457925f,     -0.115844205f,   -0.05939626f,   -0.020390417f, 0.01374377f,
    0.044976473f,   0.07873563f,     0.12207942f,     0.1841272f,     -0.19048831f,  -0.07587487f,
    -0.0322058f,    -0.00011795067f, 0.02721784f,     0.04380719f,    0.07886723f,   0.13193911f,
    -0.13935551f,   -0.092902906f,   -0.052706074f,   -0.017797327f,  0.015312965f,  0.056098964f,
    0.11203423f,    0.24448302f,     -0.17986591f,    -0.1073858f,    -0.06376371f,  -0.026595421f,
    0.00842492f,    0.04272362f,     0.08608052f,     0.15240218f,    -0.10953678f,  -0.057022586f,
    -0.012483291f,  0.024463262f,    0.06076792f,     0.09776234f,    0.12983681f,   0.18648379f,
    -0.16471463f,   -0.089491285f,   -0.037574016f,   0.004444791f,   0.039293647f,  0.07845859f,
    0.12893885f,    0.23508036f,
};

static float tbq3_tcq_decode(const tbq3_tcq *b, uint32_t i) {
    return ek_f16_to_f32(b->d) * tbq3_tcq_levels[ek_bits(b->qs, 3 * i, 9)];
}

/* Viterbi's search. Consecutive states overlap in 6 bits: the top ones of the first are the low ones of the
 * second. Only the best path into each of the 64 overlaps can be part of the best path overall. */
typedef struct {
    float target[128];
    float cost[2][64];        /* of the best path into each overlap, before even and before odd values */
    uint32_t choices[16][64]; /* the low 3 bits of that path's last state: a nibble for each value */
    uint32_t states[129];     /* the best path's, and then 0 */
    float levels[128];        /* those states' */
} tbq3_tcq_search;

/* Finds the best path over values 0 to t into one overlap, whose eight states have these levels. The next
 * step waits only for the least cost, so that comes first. */
static void tbq3_tcq_advance(tbq3_tcq_search *search, uint32_t t, uint32_t overlap, const float *levels) {
    float costs[8], least[8];
    EK_UNROLL for (uint32_t low = 0; low < 8; low++) {
        const float error = search->target[t] - levels[low];
        least[low] = costs[low] = search->cost[t % 2][overlap % 8 * 8 + low] + error * error;
    }
    EK_UNROLL for (uint32_t half = 4; half > 0; half /= 2) {
        EK_UNROLL for (uint32_t i = 0; i < half; i++) {
            least[i] = fminf(least[i], least[i + half]);
        }
    }
    search->cost[(t + 1) % 2][overlap] = least[0];
    uint32_t choice = 0;
    EK_UNROLL for (uint32_t low = 8; low-- > 0;) {
        choice = costs[low] == least[0] ? low : choice;
    }
    uint32_t *choices = &search->choices[t / 8][overlap];
    *choices = (t % 8 ? *choices : 0) | choice << 4 * (t % 8);
}

/* Follows the best path from its end backwards. */
static void tbq3_tcq_trace(tbq3_tcq_search *search) {
    uint32_t overlap = 0;
    float least = search->cost[0][0];
    for (uint32_t other = 1; other < 64; other++)
        if (search->cost[0][other] < least) overlap = other, least = search->cost[0][other];
    search->states[128] = 0;
    for (uint32_t left = 16; left > 0; left--) {
        EK_UNROLL for (uint32_t i = 8; i-- > 0;) {
            const uint32_t state = 8 * overlap + (search->choices[left - 1][overlap] >> 4 * i & 7);
            search->states[8 * (left - 1) + i] = state;
            overlap = state % 64;
        }
    }
}

/* A byte of the path's bits. Each state holds nine of them, three after its predecessor's. */
static uint8_t tbq3_tcq_byte(const tbq3_tcq_search *search, uint32_t byte) {
    const uint32_t t = 8 * byte / 3 < 127 ? 8 * byte / 3 : 127;
    return (uint8_t)((search->states[t] | search->states[t + 1] << 3) >> (8 * byte - 3 * t));
}

/* The scale that keeps the norm. */
static ek_f16 tbq3_tcq_scale(const tbq3_tcq_search *search, float norm) {
    return ek_f32_to_f16(norm / sqrtf(codec_sum_of_squares(search->levels, 128)));
}

static void tbq3_tcq_encode(const float *x, tbq3_tcq *b) {
    tbq3_tcq_search search;
    const float norm = rotation128_of_unit(x, search.target);
    for (uint32_t overlap = 0; overlap < 64; overlap++)
        search.cost[0][overlap] = 0.0f;
    for (uint32_t t = 0; t < 128; t++)
        for (uint32_t overlap = 0; overlap < 64; overlap++)
            tbq3_tcq_advance(&search, t, overlap, &tbq3_tcq_levels[8 * overlap]);
    tbq3_tcq_trace(&search);
    for (uint32_t t = 0; t < 128; t++)
        search.levels[t] = tbq3_tcq_levels[search.states[t]];
    for (uint32_t byte = 0; byte < 49; byte++)
        b->qs[byte] = tbq3_tcq_byte(&search, byte);
    b->d = tbq3_tcq_scale(&search, norm);
}

/* A lane takes one overlap, and keeps its levels in registers. */
static void tbq3_tcq_encode_group(const float *x, tbq3_tcq *b) {
    if (ek_local_size() != 64) {
        if (ek_local_id() == 0) tbq3_tcq_encode(x, b);
        return;
    }
    EK_SHARED tbq3_tcq_search search;
    const uint32_t overlap = ek_local_id();
    float levels[8];
    EK_UNROLL for (uint32_t low = 0; low < 8; low++) {
        levels[low] = tbq3_tcq_levels[8 * overlap + low];
    }
    const float norm = rotation128_of_unit_together(x, search.target);
    search.cost[0][overlap] = 0.0f;
    for (uint32_t word = 0; word < 16; word++) {
        EK_UNROLL for (uint32_t i = 0; i < 8; i++) {
            ek_barrier();
            tbq3_tcq_advance(&search, 8 * word + i, overlap, levels);
        }
    }
    ek_barrier();
    if (ek_local_id() == 0) tbq3_tcq_trace(&search);
    ek_barrier();
    CODEC_EACH(t, 128) search.levels[t] = tbq3_tcq_levels[search.states[t]];
    CODEC_EACH(byte, 49) b->qs[byte] = tbq3_tcq_byte(&search, byte);
    ek_barrier();
    if (ek_local_id() == 0) b->d = tbq3_tcq_scale(&search, norm);
}

EK_FORMAT(tbq3_tcq, .values = 128, .decode = tbq3_tcq_decode, .encode = tbq3_tcq_encode,
          .encode_group = tbq3_tcq_encode_group, .basis = ROTATION128, .ggml_type = 48);
