-- A database as version 0.1.0 wrote it. Later versions must open it, so it is never edited.
-- Submission 1's report has every part, 2 is accepted, 3 is being graded and 4 waits.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
  version_num VARCHAR(32) NOT NULL,
  CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE attempts (
  id VARCHAR NOT NULL,
  submission_id INTEGER NOT NULL,
  worker VARCHAR NOT NULL,
  card VARCHAR,
  challenge_hash VARCHAR NOT NULL,
  turn INTEGER NOT NULL,
  started DOUBLE NOT NULL,
  ended DOUBLE,
  outcome VARCHAR(20),
  CONSTRAINT pk_attempts PRIMARY KEY (id),
  CONSTRAINT fk_attempts_submission_id FOREIGN KEY(submission_id) REFERENCES submissions (id)
);
INSERT INTO "attempts" VALUES('6c6b91c1c237ed3899263ad0',1,'gpu0','H100','first',1,1.79820369263366198545e+09,1.7982036926423997879e+09,'graded');
INSERT INTO "attempts" VALUES('f29f279acae176e6a9c38728',2,'gpu0','H100','first',2,1.79820369265991806986e+09,1.79820369266307044028e+09,'graded');
INSERT INTO "attempts" VALUES('acb183d44e7365accf63b607',3,'gpu0','H100','first',3,1.79820369267971205706e+09,NULL,NULL);
CREATE TABLE contents (
  submission_id INTEGER NOT NULL,
  source BLOB NOT NULL,
  report BLOB,
  CONSTRAINT pk_contents PRIMARY KEY (submission_id),
  CONSTRAINT fk_contents_submission_id FOREIGN KEY(submission_id) REFERENCES submissions (id)
);
INSERT INTO "contents" VALUES(1,CAST('// a kernel' AS BLOB),CAST('{"schema":1,"challenge":"scale","verdict":"wrong_answer","message":"case ''ragged'' is outside its error budget","device":"NVIDIA H100 80GB HBM3","seed":7,"cases":[{"name":"two_outputs","status":"failed","reason":"a tile that the last rows do not fill","scalars":{"M":5000,"d":128},"max_abs_diff":8e-7,"budget_used":0.4,"outputs":[{"name":"O","passed":false,"max_abs_diff":0.0001,"budget_used":0.4,"gates":[{"metric":"nmse","value":0.000031,"limit":2e-6,"passed":false}],"stated_tolerance_passed":null},{"name":"l","passed":true,"max_abs_diff":2e-7,"budget_used":0.004,"gates":[],"stated_tolerance_passed":false}],"message":""},{"name":"longest","status":"skipped","reason":"a tile that the last rows do not fill","scalars":{"M":5000,"d":128},"max_abs_diff":null,"budget_used":null,"outputs":[],"message":"over the work limit"}],"timing":{"median_ms":0.4123,"low_ms":0.4101,"high_ms":0.4188,"calls":40,"baseline_ms":0.8,"baseline":"SDPA","speedup":1.94,"method":"events","tflops":15.5,"share_of_limit":0.232,"limit_method":"FMA peak"},"judge_version":"0.1.0","challenge_hash":"c0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ffee","source_hash":"5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed5eed","file":"mine.cu","form":"plan","skipped_checks":[{"check":"perturbed schedule","reason":"that build did not compile"}],"notes":["float atomics vary within the budget"],"mismatch":{"case":"ragged","output":"output","expected":"[-0.0172, 0.0216, ..., 0.0275]","got":"[-0.0172, 0.0391, ..., 0.0275]","max_abs_diff":0.0175,"worst":{"index":[96,1],"value":"0.0391","exact":"0.0216","tolerance":2e-6},"failed_elements":627712,"elements":640000,"where":"rows 96 to 4999","suggests":"a logic error, not rounding","heat_map":{"rows":5000,"columns":128,"cells":[[0.1,null],[3.0,9.0]]}},"race":{"case":"ragged","output":"output","runs":[{"schedule":"plain","hash":"9f2c41d07a","passed":true},{"schedule":"paused","hash":"17be03aa5c","passed":false}],"differing_elements":412,"where":"columns 64 to 127"},"compiler_output":"mine.cu(12): error: identifier \"sum\" is undefined\n    sum += x;\n    ^\n","diagnostics":[{"line":12,"severity":"error","message":"identifier \"sum\" is undefined"}],"output":"row 0 done\n","kernels":[{"name":"attend<128>","registers":72,"shared_bytes":16896,"stack_bytes":0,"spill_bytes":24}],"peak_scratch_bytes":100000000,"tool_output":{"memcheck":"ERROR SUMMARY: 0 errors"}}' AS BLOB));
INSERT INTO "contents" VALUES(2,CAST('// a kernel' AS BLOB),CAST('{"schema":1,"challenge":"scale","verdict":"accepted","message":"done","device":"H100","seed":7,"cases":[],"timing":{"median_ms":1.0,"low_ms":1.0,"high_ms":1.0,"calls":10,"baseline_ms":2.0,"baseline":"SDPA","speedup":2.0,"method":"events","tflops":null,"share_of_limit":null,"limit_method":""},"judge_version":"0.1.0","challenge_hash":"","source_hash":"","file":"","form":null,"skipped_checks":[],"notes":[],"mismatch":null,"race":null,"compiler_output":"","diagnostics":[],"output":"","kernels":[],"peak_scratch_bytes":null,"tool_output":{}}' AS BLOB));
INSERT INTO "contents" VALUES(3,CAST('// a kernel' AS BLOB),NULL);
INSERT INTO "contents" VALUES(4,CAST('// a kernel' AS BLOB),NULL);
CREATE TABLE jobs (
  submission_id INTEGER NOT NULL,
  user_id INTEGER NOT NULL,
  challenge VARCHAR NOT NULL,
  card VARCHAR,
  turn INTEGER NOT NULL,
  attempt_id VARCHAR,
  failures INTEGER NOT NULL,
  failed_on VARCHAR,
  CONSTRAINT pk_jobs PRIMARY KEY (submission_id),
  CONSTRAINT fk_jobs_submission_id FOREIGN KEY(submission_id) REFERENCES submissions (id),
  CONSTRAINT fk_jobs_user_id FOREIGN KEY(user_id) REFERENCES users (id),
  CONSTRAINT uq_jobs_attempt_id UNIQUE (attempt_id),
  CONSTRAINT fk_jobs_attempt_id FOREIGN KEY(attempt_id) REFERENCES attempts (id)
);
INSERT INTO "jobs" VALUES(3,1,'scale',NULL,3,'acb183d44e7365accf63b607',0,NULL);
INSERT INTO "jobs" VALUES(4,1,'scale',NULL,4,NULL,0,NULL);
CREATE TABLE submissions (
  id INTEGER NOT NULL,
  user_id INTEGER NOT NULL,
  request_key VARCHAR,
  challenge VARCHAR NOT NULL,
  mode VARCHAR(20) NOT NULL,
  file VARCHAR NOT NULL,
  form VARCHAR(20) NOT NULL,
  created DOUBLE NOT NULL,
  finished DOUBLE,
  grading_seconds DOUBLE,
  verdict VARCHAR(20),
  challenge_hash VARCHAR,
  card VARCHAR,
  median_ms DOUBLE,
  baseline_ms DOUBLE,
  CONSTRAINT pk_submissions PRIMARY KEY (id),
  CONSTRAINT fk_submissions_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "submissions" VALUES(1,1,NULL,'scale','submit','scale.cu','solve',1.79820369261448502538e+09,1.79820369264360642438e+09,0.5,'wrong_answer','first','H100',NULL,NULL);
INSERT INTO "submissions" VALUES(2,1,NULL,'scale','submit','scale.cu','solve',1.79820369265040349961e+09,1.79820369266379904743e+09,0.5,'accepted','first','H100',1.0,2.0);
INSERT INTO "submissions" VALUES(3,1,NULL,'scale','submit','scale.cu','solve',1.79820369266885685924e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "submissions" VALUES(4,1,NULL,'scale','run','scale.cu','solve',1.7982036926745080948e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE tokens (
  id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
  user_id INTEGER NOT NULL,
  kind VARCHAR(20) NOT NULL,
  digest VARCHAR NOT NULL,
  label VARCHAR NOT NULL,
  created DOUBLE NOT NULL,
  CONSTRAINT fk_tokens_user_id FOREIGN KEY(user_id) REFERENCES users (id),
  CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,1,'api','aa8bec657d849bb61e2ddd7d14ef5059095b09583d34eebb005963ff060115b8','',1.79820369260831189155e+09);
CREATE TABLE users (
  id INTEGER NOT NULL,
  name VARCHAR COLLATE "NOCASE" NOT NULL,
  password_hash VARCHAR NOT NULL,
  created DOUBLE NOT NULL,
  last_turn INTEGER NOT NULL,
  CONSTRAINT pk_users PRIMARY KEY (id),
  CONSTRAINT uq_users_name UNIQUE (name)
);
INSERT INTO "users" VALUES(1,'ada','scrypt:256:8:1$s6hEX32t7v8NAQDb$4fce6b4397c7de1e9a4d2350c41fe543d6ad8f32c39e54098c3e02a2d6443d3226add5fc7837eadf94b2c00631ef8c4dfa97a57436635b0c70e9cd2dc24bb193',1.79820369260193705556e+09,4);
CREATE INDEX ix_tokens_user_id ON tokens (user_id);
CREATE UNIQUE INDEX ix_submissions_key ON submissions (user_id, request_key);
CREATE INDEX ix_submissions_history ON submissions (user_id, challenge);
CREATE INDEX ix_submissions_standing ON submissions (user_id, mode, challenge, challenge_hash, verdict, median_ms);
CREATE INDEX ix_submissions_user_id ON submissions (user_id);
CREATE INDEX ix_submissions_board ON submissions (challenge, challenge_hash, card, user_id, median_ms) WHERE median_ms IS NOT NULL;
CREATE INDEX ix_attempts_turn ON attempts (turn);
CREATE INDEX ix_attempts_submission_id ON attempts (submission_id);
CREATE INDEX ix_jobs_user_id ON jobs (user_id);
CREATE INDEX ix_jobs_order ON jobs (turn, submission_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tokens',1);
COMMIT;
