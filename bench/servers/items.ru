# A Rack application that answers with a list of items.
require "json"

run(lambda do |_|
  body = JSON.generate(Array.new(200) { |id| { id: id, name: "item #{id}" } })
  [200, { "content-length" => body.bytesize.to_s }, [body]]
end)
