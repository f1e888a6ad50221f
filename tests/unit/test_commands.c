/* Masking and cutting a command. In the tables, '|' ends an argument and '!' stands for a pipe. */
#include <stdlib.h>

#include "base/secrets.h"
#include "store/command.h"
#include "tests/unit/harness.h"

static void replace(char *text, size_t len, char from, char to)
{
    for (size_t i = 0; i < len; i++)
        text[i] = (char)(text[i] == from ? to : text[i]);
}

/* The secret goes where "@@" stands, and there *** is expected. */
static void check_masked(const char *pattern, const char *secret)
{
    struct buffer given = {0}, expected = {0}, masked = {0};

    for (const char *at = pattern; *at; at++) {
        bool is_secret = at[0] == '@' && at[1] == '@';
        buffer_add(&given, is_secret ? secret : at, is_secret ? strlen(secret) : 1);
        buffer_add(&expected, is_secret ? "***" : at, is_secret ? 3 : 1);
        at += is_secret;
    }
    replace(given.data, given.len, '|', '\0');
    replace(given.data, given.len, '!', '|');
    secrets_mask(buffer_span(&given), &masked);
    replace(masked.data, masked.len, '|', '!');
    replace(masked.data, masked.len, '\0', '|');
    CHECK_TEXT(buffer_text(&masked), buffer_text(&expected));
    buffer_free(&given);
    buffer_free(&expected);
    buffer_free(&masked);
}

TEST(the_value_of_a_secret_name_is_masked_and_nothing_else)
{
    static const char *const patterns[] = {
        "job|--password=@@|in.txt",
        "job|--token|@@|in.txt",
        "job|--hf_token|@@|--api-key|@@|--client-secret=@@|-v",
        "env|API_KEY=@@|PGPASSWORD=@@|AWS_SECRET_ACCESS_KEY=@@|DB_PASSWORD_2=@@|job",
        "env|SECRET_KEY_BASE=@@|MYSQL_PWD=@@|STRIPE_KEY=@@|job",
        "java|-Djavax.net.ssl.keyStorePassword=@@|-jar|a.jar",
        "docker|build|--build-arg=NPM_TOKEN=@@|.",
        "mysql|-uroot|-p@@|shop",
        "/usr/bin/mysqldump|-e|a; b|-p@@|shop",
        "sshpass|-p|@@|ssh|-p|2222|host",
        "docker|login|-u|me|-p|@@|registry.example",
        "redis-cli|-a|@@|ping",
        "wandb|login|@@",
        "aws|configure|set|aws_secret_access_key|@@",
        "openssl|rsa|-passin|pass:@@",
        "curl|-u|@@|-U@@|--user=@@|https://a.example/",
        "curl|-H|Authorization: Bearer @@|-H|X-Api-Key: @@|-H|Accept: text/html",
        "curl|-H|PRIVATE-TOKEN:@@|-H|Cookie: @@",
        "curl|-d|{\"user\": \"me\", \"password\": \"@@\", \"n\": 1}",
        "curl|https://a.example/x?page=2&access_token=@@&key=@@&X-Amz-Signature=@@&v=1",
        "git|clone|https://@@@a.example/x.git",
        "job|--db=postgres://@@@db.example:5432/shop",
        "job|me:@@@tcp(db.example)/shop",
        "job|Server=db;User Id=me;Password=@@;Timeout=3",
        "psql|host=db password=@@ dbname=shop",
        "sh|-c|TOKEN=@@ make all; job --password @@ in.txt ! sort --key 2",
        "sh|-c|curl -H 'Authorization: Basic @@' -u @@ \"https://a.example/?token=@@\" -o x",
        "sh|-c|mysql -e 'a; b' -p@@ shop && mkdir -pv out",
        "sh|-c|curl -d \"{\\\"token\\\": \\\"@@\\\"}\" a.example",
        "sh|-c|job --token \\\n  @@ in.txt",
        "python3|-c|connect(password = @@ )",
        "worker: job --password @@ idle",
    };

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        check_masked(patterns[i], "made-up");
        check_masked(patterns[i], "M4de%2Fup+é=");
    }
}

TEST(a_secret_is_masked_whole_whatever_it_holds)
{
    check_masked("job|--password=@@|x", "made up; 'for' this&that");
    check_masked("job|--password|@@|x", "-made up");
    check_masked("sh|-c|job --password @@ x", "'made up'");
    check_masked("sh|-c|PASSWORD=@@ job", "made\\ \"u p\"");
    check_masked("sh|-c|env 'PASSWORD=@@' job", "made up");
    check_masked("job|Server=db;Pwd=@@;Timeout=3", "made up");
    check_masked("psql|-c|ALTER USER me PASSWORD @@;", "'made up'");
    check_masked("mysql|-e|CREATE USER me IDENTIFIED BY @@;", "'made up'");
    check_masked("job|redis://@@@db.example/0", "me:made@up");
    check_masked("job|s3://@@@bucket/x", "me:made/up");
}

TEST(a_token_of_a_known_shape_is_masked_wherever_it_stands)
{
    static const char *const prefixes[] = {"ghp_", "glpat-", "xoxb-", "sk-", "hf_", "AKIA", "eyJ"};
    struct buffer token = {0};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        buffer_reset(&token);
        buffer_printf(&token, "%s%020d", prefixes[i], 0);
        check_masked("job|@@|--with=@@|echo '@@' ! job", buffer_text(&token));
    }
    buffer_free(&token);
}

TEST(innocent_arguments_stay_readable)
{
    static const char *const commands[] = {
        "llm|--max-tokens|512|--tokenizer|gpt2|--max_new_tokens=64|--eos-token|</s>",
        "sort|--key|2|--key=3|-u|words",
        "job|--password-file|pw.txt|--token-path=t.json|--no-password|shop|--secret-name|db",
        "job|--password-stdin|registry|--token|--verbose|--password|-v|--pass-through|x",
        "mysql|-p|shop|-P3306",
        "mkdir|-p|out|-pv",
        "env|PWD=/home/me|TOKENIZERS_PARALLELISM=false|KEY=1|job",
        "git|clone|git@a.example:me/x.git|ssh://git@a.example/x|https://a.example:8443/@scope/x",
        "docker|run|-p|80:80|auth:latest|image:1@sha256:0123",
        "rsync|me@host:/data/a@b|host:/x@y|.",
        "pytest|tests/test_password.py::test_token|-k|token|secret.txt",
        "python3|-m|hf_hub_download_everything|sk-learn-model-of-the-year",
        "cc1|-DTOKEN_LIMIT=4|token.c|-o|password.o|--author=me",
        "sh|-c|curl a.example ! sort -u words; grep password notes.txt",
        "||job||",
    };

    for (size_t i = 0; i < COUNT_OF(commands); i++)
        check_masked(commands[i], "");
}

/* Takes `words`. The result has '|' after each. */
static char *make(struct buffer *words)
{
    replace(words->data, words->len, '|', '\0');
    char *command = command_make(buffer_span(words));
    buffer_free(words);
    REQUIRE(command && strlen(command) <= ATTRIBUTE_TEXT_MAX);
    replace(command, strlen(command), FACT_ITEM_END, '|');
    return command;
}

TEST(a_long_command_keeps_its_start_its_end_and_its_source_wherever_that_is)
{
    enum { FLAGS = 150 };

    for (int place = 0; place < FLAGS; place++) {
        struct buffer words = {0};
        buffer_add_text(&words, "cc1|");
        for (int i = 0; i < FLAGS; i++)
            buffer_printf(&words, "%s-I/usr/include/%d|", i == place ? "src/big.c|" : "", i);
        buffer_add_text(&words, "-o|big.s|");
        char *command = make(&words);
        CHECK(span_starts_with(span_from(command), "cc1|"));
        CHECK_CONTAINS(command, "|src/big.c|");
        CHECK_CONTAINS(command, "|…|");
        CHECK_TEXT(strstr(command, "/149|"), "/149|-o|big.s|");
        free(command);
    }
}

TEST(a_long_word_is_cut_between_characters_and_after_it_is_masked)
{
    static const char *const fillers[] = {"é", "€", "\xFF"};

    for (size_t i = 0; i < COUNT_OF(fillers); i++) {
        struct buffer words = {0};
        buffer_add_text(&words, "job|first");
        for (int count = 0; count < 2000; count++)
            buffer_add_text(&words, fillers[i]);
        buffer_printf(&words, "last|--token|%02000d|", 0);
        char *command = make(&words);
        CHECK(span_starts_with(span_from(command), "job|first"));
        CHECK_CONTAINS(command, "…");
        CHECK_TEXT(strstr(command, "last"), "last|--token|***|");
        CHECK((strstr(command, "\xEF\xBF\xBD") != NULL) == (*fillers[i] == '\xFF'));
        free(command);
    }
}

TEST(a_title_loses_its_padding_and_a_command_keeps_its_empty_arguments)
{
    CHECK_INT(command_unpadded(span_of("idle  \0\0", 8)).len, 4);
    CHECK_INT(command_unpadded(span_of("a\0b\0\0\0\0\0\0", 9)).len, 3);
    CHECK_INT(command_unpadded(span_of("a\0b\0\0", 5)).len, 5);
    CHECK_INT(command_unpadded(span_of("\0\0", 2)).len, 0);
}
