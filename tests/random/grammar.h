/* The forms that random programs are made of. In a form, $ and a letter stand for a random part:
 *
 *   $i  an integer expression of any type up to 32 bits     $u  the same as a uint32_t
 *   $n  one of at most 16 bits, whose products fit an int   $c  a condition
 *   $f  a float that is 0 or from 2^-8 to 2^8 in size       $g  a few operations on those
 *   $k  an integer constant      $s  a shift from 0 to 31   $t  an integer type
 *   $r  an integer to read       $R  a float to read        $h  a call of a pure helper
 *   $w  an integer to write      $W  a float to write       $x  an integer to write that is not an int32_t
 *   $e  a variable that nothing else in this statement uses, so that it may change; $E is that one again
 *   $v  a new counter; $V is that one again
 *   $b  a block                  $l  a loop's body          $a  an arm of a switch
 *   $z  a uint32_t that is computed from spec constants
 *   $.  nothing, but a statement's expressions end here     $o  a word of the output to add to
 *
 * Every form is defined in C for every part that it may get. */
#ifndef TESTS_RANDOM_GRAMMAR_H
#define TESTS_RANDOM_GRAMMAR_H

/* Each list ends with a null. A form that is listed twice is twice as likely. */
extern const char *const integer_forms[], *const narrow_forms[], *const condition_forms[],
                                                                     *const float_forms[];
extern const char *const size_forms[], *const simple_statements[], *const compound_statements[];

#endif
