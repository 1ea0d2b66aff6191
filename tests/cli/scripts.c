/* scripts/ekgen on a fresh machine, with stand-ins for the package manager and the build tool. */
#include "tests/support/testing.h"

static const char *directory;

static int make_machine(void **state) {
    (void)state;
    directory = test_directory();
    test_write(directory, "bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
    test_write(directory, "bin/apt-get",
               "#!/bin/sh\necho noise\n"
               "case $* in *install*) echo \"apt-get $*\" >>\"$MACHINE/log\";"
               " touch \"$MACHINE/installed\";; esac\n");
    test_write(directory, "bin/dpkg-query",
               "#!/bin/sh\nshift 3\nfor p; do\n"
               "case $p in mesa* | clang-19 | libcmocka*) continue;; esac\n"
               "if [ $p != cmake ] || [ -e \"$MACHINE/installed\" ]; then echo $p installed; fi\n"
               "done\n");
    test_write(
        directory, "bin/cmake",
        "#!/bin/sh\necho noise\nmkdir \"$MACHINE/busy\" || exit 1\nsleep 0.1\n"
        "if [ $1 = -S ]; then\n"
        "    echo configure >>\"$MACHINE/log\"\n"
        "    echo \"CMAKE_HOME_DIRECTORY:INTERNAL=$2\" | tee \"$4/CMakeCache.txt\" >\"$4/build.ninja\"\n"
        "elif [ ! -e \"$2/ekgen\" ]; then\n"
        "    echo '[ 50%] Building C object'\n"
        "    cp \"$MACHINE/bin/product\" \"$2/ekgen\"\n"
        "fi\nrmdir \"$MACHINE/busy\"\n");
    test_write(directory, "bin/micromamba",
               "#!/bin/sh\nmkdir -p \"$4/include\" && touch \"$4/include/wgpu.h\"\n");
    test_write(directory, "bin/product", "#!/bin/sh\necho \"${PWD##*/}:$1\"\nexit $2\n");
    return test_run("cd %s && chmod +x bin/* && mkdir 'a clone' work && cp -r \"$ROOT/scripts\" 'a clone'",
                    directory)
        .status;
}

static process_result expect(int status, const char *command) {
    return test_expect(status,
                       "unset EKGEN_BUILD && export MACHINE=%s && HOME=$MACHINE && PATH=$MACHINE/bin:$PATH "
                       "&& cd $MACHINE/work || exit 99\n%s",
                       directory, command);
}

static void the_first_run_installs_and_builds_once(void **state) {
    (void)state;
    const process_result first =
        expect(0, "for i in 1 2 3; do '../a clone/scripts/ekgen' 'an argument' 0 & done; wait");
    assert_string_equal(first.out, "work:an argument\nwork:an argument\nwork:an argument\n");
    assert_contains(first.err, "ekgen: installing cmake\n");
    assert_contains(first.err, "ekgen: building, 50%\n");
    assert_lacks(first.err, "noise");
    assert_string_equal(expect(0, "sed 's/ .* / /' ../log").out, "apt-get cmake\nconfigure\n");
    assert_string_equal(expect(2, "ln -s '../a clone/scripts/ekgen' link && ./link again 2").err, "");
}

static void a_command_installs_only_what_it_needs(void **state) {
    (void)state;
    assert_lacks(expect(0, "touch ../installed && '../a clone/scripts/ekgen' emit 0 --target all").err,
                 "installing");
    assert_string_equal(expect(0, "'../a clone/scripts/ekgen' verify 0 --target c").err, "");
    assert_contains(expect(0, "'../a clone/scripts/ekgen' bench 0 --target=cuda").err,
                    "ekgen: installing clang-19\n");
    const char *all = expect(0, "'../a clone/scripts/ekgen' verify 0").err;
    assert_contains(all, "ekgen: installing mesa-vulkan-drivers clang-19\n");
    assert_contains(all, "ekgen: installing wgpu-native");
}

static void without_apt_it_names_what_is_missing(void **state) {
    (void)state;
    const char *said = expect(1, "mkdir ../few && for tool in bash dirname realpath mkdir sed cc; do ln -s "
                                 "$(command -v $tool) ../few; done"
                                 " && PATH=$MACHINE/few CC= CXX= '../a clone/scripts/ekgen' x 0")
                           .err;
    assert_contains(said, "these programs are missing: c++ cmake pkg-config\n");
    assert_contains(said, "pip install");
}

static void a_copied_checkout_is_configured_anew(void **state) {
    (void)state;
    expect(0, "touch ../installed && '../a clone/scripts/ekgen' x 0 && cp -r '../a clone' ../copy && "
              "../copy/scripts/ekgen x 0");
    assert_string_equal(test_read(directory, "log"), "configure\nconfigure\n");
}

static void a_failed_build_shows_its_output(void **state) {
    (void)state;
    const process_result result = expect(1, "mkdir ../busy && '../a clone/scripts/ekgen' x 0");
    assert_string_equal(result.out, "");
    assert_contains(result.err, "noise");
    assert_contains(result.err, "the build failed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_first_run_installs_and_builds_once, make_machine),
        cmocka_unit_test_setup(a_command_installs_only_what_it_needs, make_machine),
        cmocka_unit_test_setup(without_apt_it_names_what_is_missing, make_machine),
        cmocka_unit_test_setup(a_copied_checkout_is_configured_anew, make_machine),
        cmocka_unit_test_setup(a_failed_build_shows_its_output, make_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
