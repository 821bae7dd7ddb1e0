<?php
// php wordpress.php WORDPRESS_FOLDER THEME < posts.json
define('WP_INSTALLING', true);
function wp_mail() { return true; }
require $argv[1] . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('The Daily Package', 'editor', 'editor@example.com', true, '', 'a password');
wp_set_current_user(1);
switch_theme($argv[2]);
update_option('show_avatars', 0);
$wp_rewrite->set_permalink_structure('/%year%/%postname%/');
foreach (json_decode(file_get_contents('php://stdin')) as $post) {
    $id = wp_insert_post(wp_slash([
        'post_title' => $post->title, 'post_name' => $post->slug, 'post_content' => $post->html,
        'post_date' => "$post->date 10:00:00", 'post_status' => 'publish',
        'post_category' => [wp_create_category($post->topic)],
    ]));
    foreach ($post->comments as $number => $text) {
        wp_insert_comment(wp_slash([
            'comment_post_ID' => $id, 'comment_author' => "Reader $number",
            'comment_content' => esc_html($text), 'comment_date' => "$post->date 12:0$number:00",
        ]));
    }
}
delete_option('rewrite_rules');
