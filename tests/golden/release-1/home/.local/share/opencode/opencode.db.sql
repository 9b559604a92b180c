BEGIN TRANSACTION;
CREATE TABLE `account` (
          `id` text PRIMARY KEY,
          `email` text NOT NULL,
          `url` text NOT NULL,
          `access_token` text NOT NULL,
          `refresh_token` text NOT NULL,
          `token_expiry` integer,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL
        );
CREATE TABLE `account_state` (
          `id` integer PRIMARY KEY,
          `active_account_id` text,
          `active_org_id` text,
          CONSTRAINT `fk_account_state_active_account_id_account_id_fk` FOREIGN KEY (`active_account_id`) REFERENCES `account`(`id`) ON DELETE SET NULL
        );
CREATE TABLE `control_account` (
          `email` text NOT NULL,
          `url` text NOT NULL,
          `access_token` text NOT NULL,
          `refresh_token` text NOT NULL,
          `token_expiry` integer,
          `active` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          CONSTRAINT `control_account_pk` PRIMARY KEY(`email`, `url`)
        );
CREATE TABLE `credential` (
          `id` text PRIMARY KEY,
          `integration_id` text,
          `label` text NOT NULL,
          `value` text NOT NULL,
          `connector_id` text,
          `method_id` text,
          `active` integer,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL
        );
CREATE TABLE `data_migration` (
          `name` text PRIMARY KEY,
          `time_completed` integer NOT NULL
        );
CREATE TABLE `event` (
          `id` text PRIMARY KEY,
          `aggregate_id` text NOT NULL,
          `seq` integer NOT NULL,
          `type` text NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_event_aggregate_id_event_sequence_aggregate_id_fk` FOREIGN KEY (`aggregate_id`) REFERENCES `event_sequence`(`aggregate_id`) ON DELETE CASCADE
        );
CREATE TABLE `event_sequence` (
          `aggregate_id` text PRIMARY KEY,
          `seq` integer NOT NULL,
          `owner_id` text
        );
CREATE TABLE `message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
INSERT INTO "message" VALUES('msg_2f55267b4001de3c1f95d6bc00','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"role":"user","time":{"created":1799412148148},"agent":"build","model":{"providerID":"","modelID":""}}');
INSERT INTO "message" VALUES('msg_2f55267b4003b576bb267ac762','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"role":"assistant","parentID":"msg_2f55267b4001de3c1f95d6bc00","time":{"created":1799412148148,"completed":1799412148148},"agent":"build","mode":"build","providerID":"","modelID":"","path":{"cwd":"/srv/blog-old","root":"/srv/blog-old"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"finish":"stop"}');
INSERT INTO "message" VALUES('msg_2f55267b40053885644e3440fb','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"role":"user","time":{"created":1799412148148},"agent":"build","model":{"providerID":"","modelID":""}}');
INSERT INTO "message" VALUES('msg_2f55267b4007d724fe3c3fc250','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"role":"assistant","parentID":"msg_2f55267b40053885644e3440fb","time":{"created":1799412148148,"completed":1799412148148},"agent":"build","mode":"build","providerID":"","modelID":"","path":{"cwd":"/srv/blog-old","root":"/srv/blog-old"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"finish":"stop"}');
CREATE TABLE "migration" (id TEXT PRIMARY KEY, time_completed INTEGER NOT NULL);
INSERT INTO "migration" VALUES('20260127222353_familiar_lady_ursula',1798902652501);
INSERT INTO "migration" VALUES('20260211171708_add_project_commands',1798902652502);
INSERT INTO "migration" VALUES('20260213144116_wakeful_the_professor',1798902652502);
INSERT INTO "migration" VALUES('20260225215848_workspace',1798902652502);
INSERT INTO "migration" VALUES('20260227213759_add_session_workspace_id',1798902652502);
INSERT INTO "migration" VALUES('20260228203230_blue_harpoon',1798902652502);
INSERT INTO "migration" VALUES('20260303231226_add_workspace_fields',1798902652502);
INSERT INTO "migration" VALUES('20260309230000_move_org_to_state',1798902652502);
INSERT INTO "migration" VALUES('20260312043431_session_message_cursor',1798902652502);
INSERT INTO "migration" VALUES('20260323234822_events',1798902652502);
INSERT INTO "migration" VALUES('20260410174513_workspace-name',1798902652502);
INSERT INTO "migration" VALUES('20260413175956_chief_energizer',1798902652502);
INSERT INTO "migration" VALUES('20260423070820_add_icon_url_override',1798902652502);
INSERT INTO "migration" VALUES('20260427172553_slow_nightmare',1798902652502);
INSERT INTO "migration" VALUES('20260428004200_add_session_path',1798902652503);
INSERT INTO "migration" VALUES('20260501142318_next_venus',1798902652503);
INSERT INTO "migration" VALUES('20260504145000_add_sync_owner',1798902652503);
INSERT INTO "migration" VALUES('20260507164347_add_workspace_time',1798902652503);
INSERT INTO "migration" VALUES('20260510033149_session_usage',1798902652503);
INSERT INTO "migration" VALUES('20260511000411_data_migration_state',1798902652504);
INSERT INTO "migration" VALUES('20260511173437_session-metadata',1798902652504);
INSERT INTO "migration" VALUES('20260601010001_normalize_storage_paths',1798902652504);
INSERT INTO "migration" VALUES('20260601202201_amazing_prowler',1798902652504);
INSERT INTO "migration" VALUES('20260602002951_lowly_union_jack',1798902652504);
INSERT INTO "migration" VALUES('20260602182828_add_project_directories',1798902652504);
INSERT INTO "migration" VALUES('20260603001617_session_message_projection_indexes',1798902652504);
INSERT INTO "migration" VALUES('20260603040000_session_message_projection_order',1798902652504);
INSERT INTO "migration" VALUES('20260603141458_session_input_inbox',1798902652504);
INSERT INTO "migration" VALUES('20260603160727_jittery_ezekiel_stane',1798902652505);
INSERT INTO "migration" VALUES('20260604172448_event_sourced_session_input',1798902652505);
INSERT INTO "migration" VALUES('20260605003541_add_session_context_snapshot',1798902652505);
INSERT INTO "migration" VALUES('20260605042240_add_context_epoch_agent',1798902652505);
INSERT INTO "migration" VALUES('20260611035744_credential',1798902652505);
INSERT INTO "migration" VALUES('20260611192811_lush_chimera',1798902652505);
INSERT INTO "migration" VALUES('20260612174303_project_dir_strategy',1798902652505);
INSERT INTO "migration" VALUES('20260622142730_simplify_session_context_epoch',1798902652506);
INSERT INTO "migration" VALUES('20260622170816_reset_v2_session_state',1798902652506);
INSERT INTO "migration" VALUES('20260622202450_simplify_session_input',1798902652506);
CREATE TABLE `part` (
          `id` text PRIMARY KEY,
          `message_id` text NOT NULL,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_part_message_id_message_id_fk` FOREIGN KEY (`message_id`) REFERENCES `message`(`id`) ON DELETE CASCADE
        );
INSERT INTO "part" VALUES('prt_2f55267b40027220388e9635fd','msg_2f55267b4001de3c1f95d6bc00','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"type":"text","text":"Describe the ferret."}');
INSERT INTO "part" VALUES('prt_2f55267b400402fd79199b4d4e','msg_2f55267b4003b576bb267ac762','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"type":"text","text":"The ferret is an animal."}');
INSERT INTO "part" VALUES('prt_2f55267b40069f97a5b4b97492','msg_2f55267b40053885644e3440fb','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"type":"text","text":"Describe the ferret calf."}');
INSERT INTO "part" VALUES('prt_2f55267b400803c2d3defb013e','msg_2f55267b4007d724fe3c3fc250','ses_d0aad984bfff3fdda94b435fdb',1799412148148,1799412148148,'{"type":"text","text":"The ferret calf is an animal."}');
CREATE TABLE `permission` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `action` text NOT NULL,
          `resource` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          CONSTRAINT `fk_permission_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `project` (
          `id` text PRIMARY KEY,
          `worktree` text NOT NULL,
          `vcs` text,
          `name` text,
          `icon_url` text,
          `icon_url_override` text,
          `icon_color` text,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `time_initialized` integer,
          `sandboxes` text NOT NULL,
          `commands` text
        );
INSERT INTO "project" VALUES('global','/',NULL,NULL,NULL,NULL,NULL,1799412149148,1799412149148,NULL,'[]',NULL);
INSERT INTO "project" VALUES('035fee2cf1546e7b8be81e807ffde41b0e7720d8','/srv/shop','git',NULL,NULL,NULL,NULL,1799412149988,1799412149988,NULL,'[]',NULL);
CREATE TABLE `project_directory` (
          `project_id` text NOT NULL,
          `directory` text NOT NULL,
          `type` text,
          `strategy` text,
          `time_created` integer NOT NULL,
          CONSTRAINT `project_directory_pk` PRIMARY KEY(`project_id`, `directory`),
          CONSTRAINT `fk_project_directory_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `session` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `workspace_id` text,
          `parent_id` text,
          `slug` text NOT NULL,
          `directory` text NOT NULL,
          `path` text,
          `title` text NOT NULL,
          `version` text NOT NULL,
          `share_url` text,
          `summary_additions` integer,
          `summary_deletions` integer,
          `summary_files` integer,
          `summary_diffs` text,
          `metadata` text,
          `cost` real DEFAULT 0 NOT NULL,
          `tokens_input` integer DEFAULT 0 NOT NULL,
          `tokens_output` integer DEFAULT 0 NOT NULL,
          `tokens_reasoning` integer DEFAULT 0 NOT NULL,
          `tokens_cache_read` integer DEFAULT 0 NOT NULL,
          `tokens_cache_write` integer DEFAULT 0 NOT NULL,
          `revert` text,
          `permission` text,
          `agent` text,
          `model` text,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `time_compacting` integer,
          `time_archived` integer,
          CONSTRAINT `fk_session_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO "session" VALUES('ses_d0aad984bfff3fdda94b435fdb','global',NULL,NULL,'rethread','/srv/blog','srv/blog','Describe the ferret.','',NULL,NULL,NULL,NULL,NULL,NULL,0.0,0,0,0,0,0,NULL,NULL,NULL,NULL,1799412149148,1799412149148,NULL,NULL);
CREATE TABLE `session_context_epoch` (
          `session_id` text PRIMARY KEY,
          `baseline` text NOT NULL,
          `snapshot` text NOT NULL,
          `baseline_seq` integer NOT NULL,
          CONSTRAINT `fk_session_context_epoch_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `session_input` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `prompt` text NOT NULL,
          `delivery` text NOT NULL,
          `admitted_seq` integer NOT NULL,
          `promoted_seq` integer,
          `time_created` integer NOT NULL,
          CONSTRAINT `fk_session_input_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `session_message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `type` text NOT NULL,
          `seq` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_session_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `session_share` (
          `session_id` text PRIMARY KEY,
          `id` text NOT NULL,
          `secret` text NOT NULL,
          `url` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          CONSTRAINT `fk_session_share_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `todo` (
          `session_id` text NOT NULL,
          `content` text NOT NULL,
          `status` text NOT NULL,
          `priority` text NOT NULL,
          `position` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          CONSTRAINT `todo_pk` PRIMARY KEY(`session_id`, `position`),
          CONSTRAINT `fk_todo_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `workspace` (
          `id` text PRIMARY KEY,
          `type` text NOT NULL,
          `name` text DEFAULT '' NOT NULL,
          `branch` text,
          `directory` text,
          `extra` text,
          `project_id` text NOT NULL,
          `time_used` integer NOT NULL,
          CONSTRAINT `fk_workspace_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
CREATE UNIQUE INDEX `event_aggregate_seq_idx` ON `event` (`aggregate_id`,`seq`);
CREATE INDEX `event_aggregate_type_seq_idx` ON `event` (`aggregate_id`,`type`,`seq`);
CREATE UNIQUE INDEX `permission_project_action_resource_idx` ON `permission` (`project_id`,`action`,`resource`);
CREATE INDEX `message_session_time_created_id_idx` ON `message` (`session_id`,`time_created`,`id`);
CREATE INDEX `part_message_id_id_idx` ON `part` (`message_id`,`id`);
CREATE INDEX `part_session_idx` ON `part` (`session_id`);
CREATE INDEX `session_input_session_pending_delivery_seq_idx` ON `session_input` (`session_id`,`promoted_seq`,`delivery`,`admitted_seq`);
CREATE UNIQUE INDEX `session_input_session_admitted_seq_idx` ON `session_input` (`session_id`,`admitted_seq`);
CREATE UNIQUE INDEX `session_input_session_promoted_seq_idx` ON `session_input` (`session_id`,`promoted_seq`);
CREATE UNIQUE INDEX `session_message_session_seq_idx` ON `session_message` (`session_id`,`seq`);
CREATE INDEX `session_message_session_type_seq_idx` ON `session_message` (`session_id`,`type`,`seq`);
CREATE INDEX `session_message_session_time_created_id_idx` ON `session_message` (`session_id`,`time_created`,`id`);
CREATE INDEX `session_message_time_created_idx` ON `session_message` (`time_created`);
CREATE INDEX `session_project_idx` ON `session` (`project_id`);
CREATE INDEX `session_workspace_idx` ON `session` (`workspace_id`);
CREATE INDEX `session_parent_idx` ON `session` (`parent_id`);
CREATE INDEX `todo_session_idx` ON `todo` (`session_id`);
COMMIT;
