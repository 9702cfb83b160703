#include "help.h"

#include <string.h>

#include "gpuwhy.h"
#include "options.h"

#define PURPOSE "say where a GPU's time went, why it was idle, and what to change"
#define ABOUT_TRACES                                                                                   \
    "A TRACE is a file from the PyTorch profiler, Nsight Systems or rocprofv3, plain or packed with\n" \
    "gzip or zstd; a folder of them; or - for standard input."
#define ABOUT_STATUS                                                                      \
    "0 done, 1 a gate failed, 2 wrong usage, 3 an input could not be read or an output\n" \
    "written, 4 the inputs cannot be compared."

struct spelling {
    char text[48];
};

static struct spelling spell(const struct option_text *option)
{
    struct spelling spelling;
    char letter[8] = "";

    if (option->letter) {
        snprintf(letter, sizeof letter, "-%c, ", option->letter);
    }
    snprintf(spelling.text, sizeof spelling.text, "%s--%s%s%s", letter, option->name, option->value ? " " : "",
             option->value ? option->value : "");
    return spelling;
}

static void print_report_help(FILE *out, size_t index)
{
    fprintf(out, "%s%s%s\n", gw_report_help(index), gw_report_groupings(index) ? "; --by " : "",
            gw_report_groupings(index) ? gw_report_groupings(index) : "");
}

void print_help(FILE *out)
{
    fprintf(out, "gpuwhy: " PURPOSE "\n\nUsage\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        fprintf(out, "  gpuwhy %-31s %s\n", commands[command].usage, commands[command].help);
    }
    fprintf(out, "\n" ABOUT_TRACES "\n\nReports\n");
    for (size_t i = 0; gw_report_name(i); i++) {
        fprintf(out, "  %-12s ", gw_report_name(i));
        print_report_help(out, i);
    }
    fprintf(out, "\nOptions\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        fprintf(out, "  %-21s %s\n", spell(&options[option]).text, options[option].help);
    }
    fprintf(out, "\nExit status: " ABOUT_STATUS "\n");
}

// In roff a plain dash is a hyphen, which cannot be pasted into a shell.
static void print_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (const char *at = text; *at; at++) {
        printf(*at == '-' ? "\\%c" : "%c", *at);
    }
    fputs(after, stdout);
}

static void print_manual(void)
{
    printf(".TH GPUWHY 1 \"\" \"gpuwhy %s\"\n.SH NAME\ngpuwhy \\- " PURPOSE "\n.SH SYNOPSIS\n", gw_version());
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        print_roff(".TP\n\\fBgpuwhy\\fR ", commands[command].usage, "\n");
        print_roff("", commands[command].help, "\n");
    }
    print_roff(".SH DESCRIPTION\n", ABOUT_TRACES, "\n.SH REPORTS\n");
    for (size_t i = 0; gw_report_name(i); i++) {
        printf(".TP\n.B %s\n", gw_report_name(i));
        print_report_help(stdout, i);
    }
    printf(".SH OPTIONS\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        print_roff(".TP\n.B ", spell(&options[option]).text, "\n");
        print_roff("", options[option].help, "\n");
    }
    printf(".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nturns colour off\n.TP\n.B COLUMNS\nthe width of text\n"
           ".TP\n.B TMPDIR\nwhere a packed database is unpacked\n.SH EXIT STATUS\n" ABOUT_STATUS "\n");
}

static void print_first_words(void)
{
    for (enum command command = DIFF; command < COMMAND_COUNT; command++) {
        printf("%s ", commands[command].name);
    }
    for (size_t i = 0; gw_report_name(i); i++) {
        printf("%s ", gw_report_name(i));
    }
    printf("all");
}

static void print_bash(void)
{
    printf("_gpuwhy() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n    case ${COMP_WORDS[COMP_CWORD-1]} in\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (options[option].choices) {
            printf("    --%s) choices='%s' ;;\n", options[option].name, options[option].choices);
        }
    }
    printf("    *)\n        [[ $COMP_CWORD == 1 ]] && choices='");
    print_first_words();
    printf("'\n        [[ $word == -* ]] && choices='");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        printf("%s--%s", option ? " " : "", options[option].name);
    }
    printf("'\n    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\"\n"
           "        [[ $COMP_CWORD == 1 ]] && compgen -f -- \"$word\")\n}\ncomplete -o default -o filenames -F _gpuwhy "
           "gpuwhy\n");
}

static void print_zsh(void)
{
    printf("#compdef gpuwhy\n_arguments \\\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_text *text = &options[option];

        printf("  '*--%s[%s]", text->name, text->help);
        if (text->choices) {
            printf(":value:(%s)", text->choices);
        } else if (text->value) {
            printf(":value:%s", strcmp(text->value, "FILE") == 0 ? "_files" : " ");
        }
        printf("' \\\n");
    }
    printf("  '*-o[%s]:value:_files' \\\n  '1: :_alternative \"reports:report:(", options[OUTPUT].help);
    print_first_words();
    printf(")\" \"files:trace:_files\"' \\\n  '*:trace:_files'\n");
}

static void print_fish(void)
{
    for (enum command command = DIFF; command < COMMAND_COUNT; command++) {
        printf("complete -c gpuwhy -n __fish_use_subcommand -a %s -d \"%s\"\n", commands[command].name,
               commands[command].help);
    }
    for (size_t i = 0; gw_report_name(i); i++) {
        printf("complete -c gpuwhy -n __fish_use_subcommand -a %s -d \"%s\"\n", gw_report_name(i), gw_report_help(i));
    }
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_text *text = &options[option];

        printf("complete -c gpuwhy -l %s -d \"%s\"", text->name, text->help);
        if (text->letter) {
            printf(" -s %c", text->letter);
        }
        if (text->choices) {
            printf(" -x -a '%s'", text->choices);
        }
        printf("%s\n", text->value && !text->choices ? " -r" : "");
    }
}

bool print_generated(const char *what)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } texts[] = {{"man", print_manual}, {"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (strcmp(what, texts[i].name) == 0) {
            texts[i].print();
            return true;
        }
    }
    return false;
}
