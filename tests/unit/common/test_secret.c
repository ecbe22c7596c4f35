#include <criterion/criterion.h>

#include "common/json.h"
#include "common/limits.h"
#include "common/secret/mask.h"
#include "common/secret/records.h"

// Made up. Prefixes are joined to these by the compiler, so that no scanner finds a token in this file.
#define FAKE "n0tReal4Fake9zQ"
#define LONG_FAKE FAKE "x7FakeW2fakeK8fAke3"
#define KEY_ID "FAKE0FAKE1FAKE2F"
#define PEM(word)                                                                                                      \
    "-----" word " RSA PRIVATE "                                                                                       \
    "KEY-----"

// The secrets are between « and ».
static const char *const secret_lines[] = {
    "cannot open obs://AK:«" FAKE "»@bucket/data",
    "obs://«" KEY_ID "ABCD:12/a+b" FAKE "»@bucket/a@b",
    "s3://user:«a/b+c=»@bucket/key and redis://:«hunter»@cache:6379/0",
    "postgresql+psycopg2://me@corp:«p@ss»@db:5432/runs",
    "ftp://me:«1234»@host",
    "git clone https://«" LONG_FAKE "»@git.example/a.git",
    "GET https://hub.example/f?access_token=«abc»&page=2 failed",
    "https://b.example/o?AccessKeyId=«" KEY_ID "»&Expires=17&Signature=«a%2Bb%3D»",
    "https://b.example/o?X-Amz-Credential=«" KEY_ID "%2Fs3»&X-Amz-Signature=«0a1b»&X-Amz-Expires=60",
    "https://c.example/b?sv=2020&sig=«abc%3D» and https://c.example/send?key=«0a1b2c3d-4e5f»",
    "next=https%3A%2F%2Fa.example%2F%3Faccess_token%3D«" FAKE "»",
    "train.py --password=«hunter» --lr 0.1",
    "train.py --db-password «123456» --api-key '«two words»' --token «" FAKE "»",
    "Command '['python', 'a.py', '--hf-token', '«abc»', '--lr', '0.1']' returned 1",
    "login --token «letters» --sk=«onlyletters»",
    "curl -u «me:hunter» https://a.example",
    "sshpass -p «hunter» ssh -p 22 node-1",
    "obsutil config -i=«" KEY_ID "» -k=«" FAKE "» -e=obs.example",
    "wandb login «0a1b2c3d4e5f»",
    "HF_TOKEN=«abc» AWS_SECRET_ACCESS_KEY=«a/b+c» MY_SERVICE_TOKEN=«x» DB_PASS=«x» PGPASSWORD=«x» RANK=3",
    "export OPENAI_KEY=\"«" FAKE "»\"",
    "os.environ[\"WANDB_API_KEY\"] = \"«abc»\"",
    "password: «hunter»",
    "Invalid API key: «abc».",
    "the password is «hunter22»",
    "连接失败，密码：«hunter»，请重试",
    "Server=db;Pwd=«a;b,c»;Uid=me",
    "Namespace(lr=0.1, password='«it\\'s»', secret_key=b'«x»', token=«" FAKE "»)",
    "{\"clientSecret\": \"«a\\\"b»\", \"user\": \"me\"}",
    "{\"log\": \"{\\\"password\\\": \\\"«abc»\\\"}\\npassword=«x»\\n\"}",
    "{'ak': '«" KEY_ID "»', 'sk': '«" FAKE "»'}",
    "fs.obs.access.key=«abc»,fs.obs.secret.key=«def»",
    "  wandb_api_key ................................... «abc»",
    "Authorization: Bearer «abc»",
    "headers={'Authorization': 'Basic «bWU6eA==»', 'X-Auth-Token': '«abc»'}",
    "-H \"Authorization: «OBS " KEY_ID ":a+b=»\" -v",
    "Authorization: «Digest username=\"me\", response=\"0a1b\"»\nHost: a",
    "Cookie: «a=1; session=abc»",
    "sent Bearer «" FAKE "», got 401",
    "rejected eyJ«" LONG_FAKE "." FAKE "." FAKE "».",
    PEM("BEGIN") "\n«" LONG_FAKE "\n" FAKE "==»\n" PEM("END"),
    "key: \"" PEM("BEGIN") "«\\n" LONG_FAKE "\\n»" PEM("END") "\"",
    "401 for hf_«" LONG_FAKE "» and ghp_«" LONG_FAKE "» and github_pat_«" LONG_FAKE "_a»",
    "glpat-«" FAKE "» sk-«" LONG_FAKE "» sk-proj-«a_b-" FAKE "» xoxb-«1-2-" FAKE "» AKIA«" KEY_ID "» end",
    "POST https://hooks.slack.com/services/«T0/B0/" FAKE "» failed",
    "https://open.feishu.cn/open-apis/bot/v2/hook/«0a1b-2c3d»",
    "DB_PASSWORD_PROD=«x» PASSWORD_1=«x» password2=«x» HF_TOKEN_WRITE=«x» SECRET_KEY_BASE=«x» API_KEY_EU2=«" FAKE "»",
    "api_keys=['«" FAKE "»']",
    "AKSK=«AB:" FAKE "» ak/sk: «AB/" FAKE "»",
    "[('Authorization', 'Basic «bWU6eA==»'), (b'x-api-key', b'«" FAKE "»')]",
    "os.environ.setdefault(\"WANDB_API_KEY\",\"«" FAKE "»\")",
    "[{\"name\":\"OBS_SECRET_KEY\",\"value\":\"«abc»\"}, EnvVar(name='HF_TOKEN', value='«abc»')]",
    "get(url, auth=('me', '«" FAKE "»'), cert='a1b2c3d4') auth=HTTPBasicAuth('me','«" FAKE "»')",
    "{'api_key': ['«x', 'y', '" FAKE "»'], 'host': 'node01'}",
    "wandb.login(key='«" FAKE "»')",
    "args=('--password', '«hunter»')",
    "password: str = '«abc»', api_key: Optional[str] = \"«abc»\", password=SecretStr('«abc»')",
    "Incorrect API key provided: «" FAKE "».",
    "DB_PASSWORD: «hunter» user: me",
    "PASSWORD: «hunter» rank0, AUTHORIZATION: basic «abc» was sent",
    "https:\\/\\/me:«" FAKE "»@host\\/a",
    "next=https%3A%2F%2Fme%3A«hunter»%40host%2Fa",
    "proxy me:«hunter22»@10.0.0.1:3128 failed",
    "root:«p@ss1234»@tcp(db:3306)/runs",
    "mysql -P 3306 -uroot -p«" FAKE "» -h db; mysqldump -p'«a b»' runs",
    "['mysql', '-p«#abc»', 'runs']",
    "ipmitool -p 623 -U admin -P «hunter» sel list",
    "curl -u«me:hunter» a.example; sshpass -p«hunter» ssh -p22 node-1",
    "<password>«" FAKE "»</password><user>me</user>",
    "<name>fs.obs.secret.key</name>\n  <value>«a/b+c»</value>",
    "密码为«hunter»，密码是 «123456»，口令为：«abc»",
    "秘钥：«abc»",
    "令牌：«" FAKE "»",
    "cannot open /runs/hf_«" KEY_ID KEY_ID "»/a or /runs/AKIA«" KEY_ID "»/a",
    // Cut short.
    "cannot open obs://AK:«n0tRe»",
    "cannot open obs://AK:«n0t/Re»... (then OSError)",
    "{'password': '«two wo»",
    "401 for hf_«n0tRe»",
    "401 for AKIA«FAKE0»\nnext line",
    PEM("BEGIN") "\n«n0tReal4»",
};

static const char *const harmless_lines[] = {
    "max_tokens=4096 eos_token='</s>' pad_token_id=0 bos_token=<s> tokenizer=Qwen2Tokenizer PAD_TOKEN=pad",
    "token: 5, token=151643, token='hello', token=<|im_end|>, time_per_token=12.5ms, Unexpected token: '<'",
    "ValueError: sample has 4097 tokens; token indices are longer than the maximum",
    "KeyError: 'key' KeyError: 'password' key=model.layers.0.weight key: 0a1b2c3d4e5f TILING_KEY=1000a00001",
    "missing keys: ['password', 'token', 'user']",
    "--tokenizer-type Llama2Tokenizer --max-num-batched-tokens 8192 --no-password a.py --use-auth-token --lr 1",
    "  tokenizer_model ................................. /data/tokenizer.model",
    "  wandb_api_key ................................... None",
    "password=None, secret='', hub_token=<HUB_TOKEN>, api_key=$API_KEY, \"token\": null, PASSWORD= USER=root",
    "    login(token=args.token, password=self.password, use_auth_token=True)",
    "password authentication failed for user me (using password: YES)",
    "cat: /etc/passwd: No such file; Permission denied (publickey,password). PWD=/home/me/run1",
    "Authorization failed. Authorization: missing",
    "tag[AllReduce_10.0.0.1%eth0_60000_0_1700000000] sha256:0a1b2c3d4e5f0a1b2c3d4e5f0a1b2c3d commit=0a1b2c3d",
    "b=1, sq=4096, sk=4096, task=abc123def, mask=0xffff00, fusion pass: Conv2dFusionPass, sig=11",
    "tcp://10.0.0.1:29500 http://host:8080/a@b http://[::1]:80/ ssh://git@host:22/a docker://os:1a@sha256:0a1b",
    "init_method=tcp://master:None",
    "cannot reach http://localhost:8000",
    "task-0a1b2c3d4e5f0a1b2c3d hf_hub_download sk-learn asia-east1 hf_config",
    "{\"message\": \"password=\", \"secret\": {\"name\": \"a\"}}",
    "password_file=/run/pw1 token_count=5 tokenizer_path=Qwen2-7B secret_name=obs-cred1 eos_token_id=151643",
    "DB_PASSWORD_FILE=pw1.txt SECRET_NAME=obs-cred1 TRAIN_TOKENS=300_000_000 MOE_TOKEN_DISPATCHER=alltoall2",
    "missing_keys=['layers.0.weight'] stop_tokens=['abc123'] token_1=151643 imagePullSecrets: default-secret",
    "('password', 'username') ('HF_TOKEN', 'WANDB_API_KEY') getenv('HF_TOKEN', default_value1)",
    "password: Optional[str] = None, api_key: str = ''",
    "HF_TOKEN: environment variable is not set",
    "run.sh: line 3: HF_TOKEN: unbound variable",
    "auth: Unauthorized, credentials: NoCredentialsError",
    "密钥：不存在，密码为空，密码是必填项，最大令牌：4096",
    "time per output token: 35.2ms/token, per token: 28.4tokens/s",
    "cannot open /data/asia2023dataset000001/a.bin or /models/hf_Qwen2p5VL72BInstruct0001/a or /models/hf_Qwen2VL7B",
    "owner:alice2024@corp.example rank:0@10.0.0.1:29500 image:v1.2.3@sha256:12 http%3A%2F%2Fhost%3A80%2Fa%40b",
    "usage: a.py --password <password> obs://<ak>:<sk>@bucket <token>hello</token>",
    "mysql -P3306 -p runs; ['mysql', '-p', 'runs']",
    "-----BEGIN CERTIFICATE-----\nMIIB",
};

static char *replaced(const char *line, const char *pattern, const char *by) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_DOTALL, 0, NULL);
    return g_regex_replace_literal(regex, line, -1, 0, by, 0, NULL);
}

Test(secret, only_the_secret_is_masked_and_only_once) {
    for (size_t i = 0; i < G_N_ELEMENTS(secret_lines); i++) {
        g_autofree char *line = replaced(secret_lines[i], "«|»", "");
        g_autofree char *expected = replaced(secret_lines[i], "«.*?»", SECRET_MASK);
        g_autofree char *masked = secret_masked_copy(line), *again = secret_mask(span_of(masked));
        cr_expect_str_eq(masked, expected, "%s became %s", line, masked);
        cr_expect_null(again, "%s became %s", masked, again);
    }
}

Test(secret, harmless_lines_stay) {
    for (size_t i = 0; i < G_N_ELEMENTS(harmless_lines); i++) {
        g_autofree char *masked = secret_mask(span_of(harmless_lines[i]));
        cr_expect_null(masked, "%s became %s", harmless_lines[i], masked);
    }
}

Test(secret, no_cut_leaves_a_secret) {
    for (size_t i = 0; i < G_N_ELEMENTS(secret_lines); i++) {
        g_autofree char *line = replaced(secret_lines[i], "«|»", "");
        for (size_t len = 1; line[len]; len++) {
            g_autofree char *cut = g_memdup2(line, len);
            g_autofree char *masked = secret_mask((Span){cut, len}) ?: g_strndup(cut, len);
            cr_expect_null(strstr(masked, "n0tReal4"), "%s", masked);
        }
    }
}

Test(secret, a_key_is_masked_without_its_first_line) {
    g_autofree char *masked = secret_masked_copy(LONG_FAKE "\n" PEM("END"));
    cr_assert_str_eq(masked, "***\n" PEM("END"));
}

Test(secret, mixed_up_lines_are_masked_once) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (int piece = 0; piece < 3; piece++) {
            const char *from = secret_lines[g_rand_int_range(random, 0, G_N_ELEMENTS(secret_lines))];
            from += g_rand_int_range(random, 0, (int)strlen(from));
            for (int left = g_rand_int_range(random, 1, 60); left && *from; left--, from++)
                if (!(*from & 0x80))
                    g_string_append_c(line, *from);
        }
        g_autofree char *masked = secret_masked_copy(line->str), *again = secret_mask(span_of(masked));
        cr_expect_null(again, "%s became %s and %s", line->str, masked, again);
    }
}

Test(secret, a_line_of_json_stays_json) {
    g_autofree char *masked = secret_masked_copy("{\"password\": 1234, \"a\": \"Cookie: a=b\", \"b\": \"pwd=x\"}");
    cr_assert_str_eq(masked, "{\"password\": \"***\", \"a\": \"Cookie: ***\", \"b\": \"pwd=***\"}");
}

Test(secret, long_repeats_are_masked_once) {
    static const char *const pieces[] = {"token=",   "token='",    "a://b:",    "a://",        "sk-",      "eyJ.",
                                         "--token ", "\\",         "Cookie: ",  "password= ",  "ak=a,",    "-",
                                         "pwd=[",    (PEM("END")), "ab:\\/\\/", "ab%3A%2F%2F", "ab:c@",    "pwd>",
                                         "ak=['a',", "('pwd',",    "mysql -p",  "curl -u,",    "curl -u'", "密码为",
                                         "/hf_",     "SK: a "};
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        g_autoptr(GString) line = g_string_new(NULL);
        while (line->len < LIMIT_LINE_BYTES)
            g_string_append(line, pieces[i]);
        g_autofree char *masked = secret_masked_copy(line->str), *again = secret_mask(span_of(masked));
        cr_expect_null(again, "%s", pieces[i]);
    }
}

Test(secret, every_string_of_an_event_is_masked) {
    Fd__Variable variable = FD__VARIABLE__INIT;
    variable.name = "password";
    variable.value = "hunter";
    Fd__Fault fault = FD__FAULT__INIT;
    fault.n_attributes = 1;
    fault.attributes = (Fd__Variable *[]){&variable};
    Fd__Event event = FD__EVENT__INIT;
    event.text = "--password=hunter";
    event.file = "/runs/password=hunter/plog-1.log";
    event.fact_case = FD__EVENT__FACT_FAULT;
    event.fault = &fault;
    g_autoptr(Fd__Event) masked = secret_mask_event(&event);
    cr_assert_str_eq(masked->text, "--password=***");
    cr_assert_str_eq(masked->file, "/runs/password=***/plog-1.log");
    cr_assert_str_eq(masked->fault->attributes[0]->value, "***");
    cr_assert_null(secret_mask_event(masked));
}

Test(secret, stored_json_changes_only_in_its_secrets) {
    g_autofree char *masked =
        secret_mask_json(span_of("{\"a\":\t[\"pwd='x\", \"\\\"pwd\\\": \\\"x\\\"\\n\"], \"pwd\": \"x\", \"n\": 1.0}"));
    cr_assert_str_eq(masked, "{\"a\":\t[\"pwd='***\", \"\\\"pwd\\\": \\\"***\\\"\\n\"], \"pwd\": \"***\", \"n\": 1.0}");
    cr_assert_null(secret_mask_json(span_of(masked)));
}
