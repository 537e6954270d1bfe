<?php
// Answers with a list of items.
$body = json_encode(array_map(fn ($id) => ["id" => $id, "name" => "item $id"], range(0, 199)));
header("Content-Length: " . strlen($body));
echo $body;
